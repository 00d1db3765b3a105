# For a GPU: one of Kim et al.'s models, which is gated, and far more replies. Not yet run.
all:
  model: meta-llama/Meta-Llama-3-8B-Instruct
  second_model: google/gemma-2b-it
  dtype: float32  # PI is small beside the rounding of bfloat16
  max_tokens: 64
  generation_context: null
  max_context: null
  sessions: null

02_pi_histograms: &replies
  retrievers: [random, recent, bm25, dense, hybrid]
  n_replies: null

03_context_length:
  retrievers: [bm25, dense, hybrid, bow_oracle]
  n_replies: null
  max_position: null
  min_past: 260
  context_sizes: [0, 1, 2, 4, 8, 16]
  history_budgets: [128, 256, 512, 1024, 2048, 4096, 8192]
  retrieved_budgets: [128, 256, 512, 1024, 2048]
  second_budgets: [128, 256, 512, 1024, 2048, 4096, 8192]
  generation_budgets: [0, 128, 512, 2048]
  generation_sizes: [0, 1, 2, 4, 8]
  generation_retrievers: [bm25, hybrid, bow_oracle]

04_oracles:
  retrievers: [random, recent, bm25, dense, hybrid, likelihood]
  bertscore_model: null
  n_replies: 1000
  per_session: 8
  max_position: null
  generation_retrievers: [hybrid, bow_oracle, pi_oracle]

05_locomo_select:
  n_sessions: null
  retrievers: [random, recent, bm25, dense, hybrid, bow_oracle]
  n_selected: null
  history_budgets: [128, 512, 2048, 8192]
  check_episodes: 8
  check_sessions: 100

06_evidence_recall:
  <<: *replies
  n_episodes: null
  n_questions: null
  n_timed: 50
