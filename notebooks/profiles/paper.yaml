# For a GPU of 48 GB: one of Kim et al.'s models, which is gated, in float32, and far more replies.
# It has not been run.
all:
  model: meta-llama/Meta-Llama-3-8B-Instruct
  second_model: google/gemma-2b-it
  max_tokens: 64
  generation_context: null
  max_context: null
  sessions: null

02_pi_histograms:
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
  n_questions: null
  question_retrievers: [bm25, dense, hybrid]
  question_budgets: [32, 64, 128, 256, 512]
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
  n_whole_past: null
  whole_past_retrievers: [random, bm25, dense, hybrid]
  whole_past_context: null
  n_checked: 120
  generation_retrievers: [hybrid, bow_oracle, pi_oracle]

05_locomo_select:
  n_sessions: null
  retrievers: [random, recent, bm25, dense, hybrid, bow_oracle]
  n_selected: null
  history_budgets: [128, 512, 2048, 8192]

06_evidence_recall:
  retrievers: [random, recent, bm25, dense, hybrid]
  n_replies: null
  n_episodes: null
  n_questions: null

# Nishida et al.'s Japanese models and hyperparameters, on the Japanese corpus that is public. For
# English, name other data, model and encoder. Their tokenizers need the `ja` extra.
07_response_models:
  <<: &training
    data: real_persona_chat
    model: line-corporation/japanese-large-lm-3.6b
    encoder: cl-tohoku/bert-base-japanese-whole-word-masking
    last_session: false  # its 20 last sessions would give too few replies
    n_triplets: null
    n_train: null
    retriever_training: {epochs: 3, batch_size: 512, learning_rate: 5.0e-5, max_length: 128}
    response_training: {epochs: 1, batch_size: 64, learning_rate: 1.0e-4, max_length: 512}
    lora: {rank: 8, alpha: 16, dropout: 0.05}
  n_dev: null

08_pi_retriever:
  <<: *training
  n_pools: null
  n_replies: null
  n_test: null
  pool_size: 3
  n_wide: 20000
  n_control: null

# Kim et al.'s corpus, model, LoRA rank, schedule, batch sizes and lengths. GPT-4o, their teacher and
# judge, is asked at OPENAI_BASE_URL. For their Gemma rows, in 10 and 11:
# -p responder_model google/gemma-2b-it.
09_memory_modules:
  <<: &memory
    data: share
    model: meta-llama/Llama-3.1-8B-Instruct
    chat: true
    forms: {extractor: trained, selector: trained, updater: trained, summariser: prompted}
    assistant: gpt-4o
    assistant_served: true
    test_share: 0.1
    span: null
    prune: true
    n_lessons: {}
    training: {epochs: 1, batch_size: 4, learning_rate: 1.0e-4, max_length: 2048, schedule: cosine}
    response_training: {epochs: 4, batch_size: 16, max_length: 1024}
    n_episodes: null
  n_first_sessions: null
  n_replies: null
  n_scored: 2000
  bertscore_model: null
  convention: share

10_memory_responses:
  <<: *memory
  n_first_sessions: null
  n_replies: null
  bertscore_model: null
  convention: share
  budget: 128
  curve_budgets: [16, 32, 64]
  n_generated: null
  last_utterance: true
  decoding: {beams: 3, no_repeat_ngram: 3, repetition_penalty: 1.5}
  verbatim: 0
  retrievers: [bm25, hybrid]

11_multi_session:
  <<: *memory
  systems: [no_shared, accumulation, comedy, rsum, episode]
  # Their self-chat has a penalty of 1.4 in some places, and of 2.0 in others.
  decoding: {beams: 3, no_repeat_ngram: 3, repetition_penalty: 1.4}
  judge_model: gpt-4o
  judge_served: true
  n_trials: 100

# The two systems that 08_pi_retriever leaves in runs/paper/, so run it from the folder above that.
12_human_evaluation:
  data: real_persona_chat
  split: dev
  model: runs/paper/adapters/keynext
  retriever_a: runs/paper/retrievers/keynext
  model_b: runs/paper/adapters/proposed
  retriever_b: runs/paper/retrievers/proposed
  n_replies: 100
  n_raters: 3

# Name your screenplays with --data.
13_build_dataset:
  assistant: gpt-4o
  assistant_served: true
  n_episodes: null
  n_first_sessions: null

# The peers hold a second copy of the weights, so this is the smaller model.
14_speed:
  model: google/gemma-2b-it
  batch_size: 16

15_leaderboard:
  systems: [random, recent, dense, bm25, hybrid, evidence]
  budget: 512
  n_questions: null
  published: [zep_cloud, mem0_cloud, mflow, cognitive_memory_v6]
  n_published: null
  n_replies: 2000

16_validity:
  systems: [random, recent, dense, bm25, hybrid, evidence]
  budget: 512
  answer_model: meta-llama/Meta-Llama-3-8B-Instruct
  n_questions: 1500
  n_second: 1500
  n_written: 1500

18_chat:
  n_facts: 60
  n_sessions: null
