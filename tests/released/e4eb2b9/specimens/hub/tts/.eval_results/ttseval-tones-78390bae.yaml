- dataset:
    id: lab/results
    task_id: tones_level
  value: 0.08585714285714285
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/tones-78390bae/old
    name: ttseval
  notes: 7 cases, 1 failed; covered only by the publisher's own gates; level|gain:1|precision:float32|v:1
- dataset:
    id: lab/results
    task_id: tones_level_gap
  value: 0.807618437900128
  date: '2026-12-27'
  source:
    url: https://huggingface.co/datasets/lab/results/tree/main/runs/tones-78390bae/old
    name: ttseval
  notes: 7 cases, 1 failed; covered only by the publisher's own gates; level|gain:1|precision:float32|v:1
