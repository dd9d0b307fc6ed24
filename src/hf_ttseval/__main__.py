from hf_ttseval.cli.app import main

main()
