# The reference runs: small models, mostly on LoCoMo, on two cores.
# The sizes on MSC give 80% power for the effects that LoCoMo showed, at the spread of its rows.
all:
  data: locomo
  max_tokens: 48

02_pi_histograms:
  retrievers: [random, recent, bm25, dense, hybrid]
  n_replies: 1500
  sessions: null
  max_context: 2

02_pi_histograms.data=msc:
  reader: {split: test}
  n_replies: 2000  # four from each episode

03_context_length:
  second_model: EleutherAI/pythia-70m
  n_replies: 510  # 17 from each of 30 sessions
  per_session: 17
  max_position: null
  sessions: null
  min_past: 260
  history_budgets: [128, 512, 2048, 8192]
  n_retrieved: 210
  retrievers: [bm25]
  retrieved_budgets: [128, 512, 2048]  # those of the history, below the whole window
  n_questions: 200
  question_budgets: [32, 64, 128, 512]
  context_sizes: [0, 1, 2, 4]
  second_budgets: [128, 512, 2048]
  generation_budgets: [0, 128]
  generation_sizes: [0, 1, 2]

03_context_length.data=msc:
  reader: {split: test}
  sessions: [4]
  n_replies: 1100  # 11 from each of 100 sessions, for a step of 0.016
  per_session: 11
  history_budgets: [128, 512, 2048]  # the last holds a whole past
  n_retrieved: 300  # for a net of 0.018
  retrieved_budgets: [128, 512]
  generation_sizes: [0, 2]

04_oracles:
  retrievers: [random, recent, bm25, dense, hybrid, likelihood]
  n_replies: null
  sessions: [3]
  max_position: null
  n_whole_past: 1600  # for an interval under 0.05 wide on the oracle's net
  whole_past_retrievers: [random, bm25, dense]  # in 02, hybrid is level with bm25
  n_checked: 24  # three from each episode that the shortlist was not tuned on
  generation_retrievers: [pi_oracle]

04_oracles.data=msc:
  reader: {split: test}
  n_replies: 330  # 11 from each of 30 sessions, for an oracle's net of 0.026
  per_session: 11
  n_whole_past: 250  # for a net of 0.033, with Holm's correction

05_locomo_select:
  second_model: EleutherAI/pythia-70m
  n_sessions: null
  retrievers: [random, recent, bm25, dense, hybrid, bow_oracle]
  n_selected: null
  sessions: null
  history_budgets: [128, 512]

05_locomo_select.data=msc:
  reader: {split: test}
  n_sessions: 501  # one of each episode, and so about as many replies as LoCoMo has

06_evidence_recall:
  across_corpora: true
  retrievers: [random, recent, bm25, bm25_content, dense, hybrid]
  model: EleutherAI/pythia-70m
  n_replies: 200
  sessions: [2, 3, 4, 5, 6, 7, 8, 9, 10]
  max_context: 2
  n_episodes: null
  n_questions: null

07_response_models:
  <<: &msc_training
    data: msc
    max_repeated: 1.0
    dev_share: 0.2  # of `valid`, so 400 episodes train and 100 develop
    max_context: 2
    n_triplets: 2048
    n_train: 800
    retriever_training: {epochs: 1, batch_size: 8, learning_rate: 5.0e-5, max_length: 128}
    response_training: {epochs: 1, batch_size: 8, learning_rate: 1.0e-3, max_length: 512}
  n_dev: 150

08_pi_retriever:
  <<: *msc_training
  n_pools: 800
  max_tokens: 20
  pool_training: {epochs: 3}  # 300 steps
  curve: [0.25, 0.5]
  n_dev: 300
  n_test: 300  # for half of the published 0.229 of recall, with Holm's correction
  n_wide: null
  n_replies: 2000  # those of 02; the estimated lead on development episodes is 0.008
  n_control: null  # there it is under 0.002, which takes every test reply

09_memory_modules:
  n_lessons: {extractor: 320, summariser: 32, responder: 400, selector: 1000}
  training: {epochs: 1, batch_size: 4, learning_rate: 2.0e-3, max_length: 2048, schedule: cosine}
  n_episodes: null
  n_first_sessions: 12
  n_replies: 1000
  n_scored: 400

# On MSC, 09, 10 and 11 share their modules. Their settings were fixed on 50 `valid` episodes.
09_memory_modules.data=msc:
  <<: &msc_modules
    span: 1  # as the notes were written; a placebo's notes then come from the cache
    # With 2,000 examples the extractor led copying by 0.068, and it was still learning.
    n_lessons: {extractor: 5000, summariser: 100, responder: 400, selector: 2000}
    training: {epochs: 1, batch_size: 8, learning_rate: 2.0e-3, max_length: 2048, schedule: cosine}
  n_episodes: 100
  n_first_sessions: 3  # 300 sessions, for a lead in ROUGE-1 to within 0.013; 10 reuses their notes
  n_replies: 501  # the same as are scored, so the F1 costs no further pass
  n_scored: 501  # one from each episode, for the share of the oracle's net to within 0.13

10_memory_responses:
  n_lessons: {extractor: 320, summariser: 32, responder: 400, selector: 1000}
  training: {epochs: 1, batch_size: 4, learning_rate: 2.0e-3, max_length: 2048, schedule: cosine}
  n_episodes: null
  two_folds: true
  verbatim: 0
  n_questions: 150  # in each fold
  n_generated: 120
  retrievers: [bm25, hybrid]
  second_model: EleutherAI/pythia-70m
  n_first_sessions: 16
  budget: 128
  n_replies: 200

10_memory_responses.data=msc:
  <<: *msc_modules
  systems: [episode, individual, accumulation]  # MSC has no dates, summaries or shared memories
  retrievers: [bm25]
  two_folds: false
  budget: 32
  curve_budgets: [16, 64, 128]
  n_replies: 2000  # 930 give 80% power for a lead of 0.013 over BM25; Holm's correction takes more
  last_utterance: true
  n_generated: 400  # for 0.015 of ROUGE-1, if replies' differences spread by 0.1

# Only the sample has shared memories. It is small, so its modules see all of it, several times.
11_multi_session:
  data: sample
  systems: [no_shared, accumulation, comedy, rsum, episode]
  assistant: HuggingFaceTB/SmolLM2-1.7B-Instruct
  forms: {summariser: prompted}
  n_lessons: {}
  training: {epochs: 3, batch_size: 4, learning_rate: 2.0e-3, max_length: 2048, schedule: cosine}
  response_training: {epochs: 1}
  n_episodes: null
  budget: 64  # At 32 tokens, accumulation recalled other things in only half of MSC's sessions.
  max_tokens: 40
  judge_model: HuggingFaceTB/SmolLM2-360M-Instruct
  n_trials: 30

11_multi_session.data=msc:
  <<: *msc_modules
  systems: [no_shared, individual, accumulation, comedy, rsum, episode]
  assistant: null
  forms: {}
  n_episodes: 50  # 100 sessions a system, for the share that differ to within 0.1

# Simulated ratings are no reference result.
12_human_evaluation:
  simulate: false

13_build_dataset:
  data: sample_screenplay
  assistant: HuggingFaceTB/SmolLM2-1.7B-Instruct

14_speed:
  results: benchmarks/results.csv
  repeats: 3

15_leaderboard:
  systems: [random, dense, bm25, hybrid, mem0, evidence]
  n_questions: 600
  published: [zep_cloud, mem0_cloud, mflow, cognitive_memory_v6]
  n_published: 300
  published_budgets: [128, 256, 512, 1024, 2048]
  n_replies: 100
  sessions: [2, 3, 4, 5, 6, 7, 8, 9, 10]

16_validity:
  systems: [random, dense, bm25, hybrid, mem0, evidence]
  n_questions: 600
  n_second: 300
  n_written: 100
  max_tokens: 20

18_chat:
  n_facts: 60
  n_sessions: null
