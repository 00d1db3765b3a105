# What raters are asked: each paper's criteria and scale, in this project's words.
# A study's key keeps its own copy of its rubric.
rubrics:
  nishida:
    criteria:
      consistency: Taken alone, is the reply well formed, and does it agree with itself?
      coherence: Does it fit what was just said, and carry on from there?
      engagingness: Does it say something that you would care to hear?
    scale: {1: bad, 2: somewhat bad, 3: middling, 4: somewhat good, 5: good}
    asks_confidence: true
  kim: &kim
    criteria: &criteria
      coherence: Does the reply follow from what came before, even if the topic moves on?
      engagingness: Is there feeling in it, or something at stake for these two people?
      closeness: Does it show that they know each other well, even in a quarrel?
    # Kim et al.'s text gives no scale for their human raters. This is that of their model judge.
    scale: {0: not at all, 1: a little, 2: fairly, 3: very much}
    asks_confidence: false
  kim_self_chats:
    <<: *kim
    criteria:
      <<: *criteria
      coherence: Does each line follow from those before it, even if the topic moves on?
    unit: self-chats

# The fixed parts of the raters' instructions
replies: |
  Each row of your sheet shows a conversation so far and a reply that could come next.
  Rate the reply only. A conversation may come up twice, with another reply: judge each
  row by itself. A name with nothing after it is an empty reply, and is rated too.
self-chats: |
  Each row of your sheet shows how a conversation opens, under context, and how it goes on,
  under reply. The two have talked before. Rate how it goes on, as a whole. An opening may
  come up twice: judge each row by itself. A name with nothing after it is an empty line.
confidence: |
  confident: yes if you are sure of this row's ratings, no if you are not.
ending: |
  Leave a cell empty if you cannot rate it. Work alone, and do not change the item
  column. Turn on text wrapping to see a whole conversation. Save the sheet as CSV.

# What a model is asked as the judge of self-chats, with what each score from 0 to 3 means
judge:
  session:
    coherence:
      question: Does each line follow from what was said before it? A change of subject is no
        fault if a person might have made it.
      levels: [the lines are unconnected, a few connect, most do, all flow as real talk does]
    engagingness:
      question: Would a reader want to go on? Look for feeling, wit or something at stake, however
        quiet.
      levels: [dull throughout, a flicker of interest, gripping in parts, gripping throughout]
    closeness:
      question: How well do the two seem to know each other? A quarrel can show it as well as
        kindness.
      levels: [as strangers, slightly, fairly well, intimately]
      shows_memories: true
    reflectiveness:
      question: How much does the talk draw on the past that they share, and keep true to it?
      levels: [not at all, by a passing hint, 'clearly, now and then', it is built on that past]
      shows_memories: true
  episode:
    episode_consistency:
      question: Does their relationship hold together from session to session, changing only for
        reasons that the talk gives?
      levels: [it lurches, several jumps, a slight jump or two, every change has its cause]
    episode_reflectiveness:
      question: From all the sessions together, how surely could you say what they are to each
        other?
      levels: [not at all, only vaguely, roughly, beyond doubt]
    episode_engagingness:
      question: Taken together, are the sessions a pleasure to read, each building on those
        before?
      levels: [dull and unconnected, rarely, in parts, throughout]
