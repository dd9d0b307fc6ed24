- dataset:
    id: lab/results
    task_id: speech_wer
  value: 0.0
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/speech-5224f2bb/speech
    name: ttseval
  notes: 2 cases, 0 failed; covered only by the publisher's own gates; wer|protocol:en-v2|asr:openai/whisper-tiny@169d4a4341b3|decoding:greedy|window:whole|resampler:sinc|precision:float32|lang:en|text:en-v2-r1|aggregate:pooled|v:1
- dataset:
    id: lab/results
    task_id: speech_cer
  value: 0.0
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/speech-5224f2bb/speech
    name: ttseval
  notes: 2 cases, 0 failed; covered only by the publisher's own gates; wer|protocol:en-v2|asr:openai/whisper-tiny@169d4a4341b3|decoding:greedy|window:whole|resampler:sinc|precision:float32|lang:en|text:en-v2-r1|aggregate:pooled|v:1
- dataset:
    id: lab/results
    task_id: speech_level
  value: 0.11499999999999999
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/speech-5224f2bb/speech
    name: ttseval
  notes: 2 cases, 0 failed; covered only by the publisher's own gates; level|gain:1|precision:float32|v:1
- dataset:
    id: lab/results
    task_id: speech_level_gap
  value: 0.10169491525423732
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/speech-5224f2bb/speech
    name: ttseval
  notes: 2 cases, 0 failed; covered only by the publisher's own gates; level|gain:1|precision:float32|v:1
