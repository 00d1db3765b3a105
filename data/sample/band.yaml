id: band
speakers: [Theodore, Wren]
sessions:
  - date: "2025-01-12 20:30"
    summary: "Theodore tells Wren that the Anchor, where their student band Damp Almanac played, is closing and wants them back for one night in June. They catch up on work and family and recall a disastrous gig. Wren agrees, provided that they do not play Lighthouse Girl."
    utterances:
      - {id: "D1:1", speaker: Theodore, text: "Wren, it's Theodore. Theo. I realise it's been four years, and I'm not ill or selling anything."}
      - {id: "D1:2", speaker: Wren, text: "That's exactly what someone selling something would say. Hello, you. What's happened?"}
      - {id: "D1:3", speaker: Theodore, text: "The Anchor's closing. The landlord wants some of the old student bands back, and he's offered Damp Almanac the twenty-first of June.", labels: [m1]}
      - {id: "D1:4", speaker: Wren, text: "Somebody remembers us? Was he there the night we played Hull to three people and a greyhound?", labels: [m2]}
      - {id: "D1:5", speaker: Theodore, text: "And the greyhound left during your solo. No, mercifully. Do you still sing?", labels: [m2]}
      - {id: "D1:6", speaker: Wren, text: "Only at work. I'm a piano tuner these days, so I mostly hum one note at strangers' furniture. What about you?", labels: [m3]}
      - {id: "D1:7", speaker: Theodore, text: "Conveyancing solicitor. I have five-year-old twins and opinions about boundary fences.", labels: [m4, m5]}
      - {id: "D1:8", speaker: Wren, text: "God. You used to sleep in a bath. Have you even got an instrument?"}
      - {id: "D1:9", speaker: Theodore, text: "The green bass is in the loft somewhere, under the Christmas things. I haven't opened the case since graduation.", labels: [m6]}
      - {id: "D1:10", speaker: Wren, text: "Fifteen years. There'll be something living in it. And who's drumming?"}
      - {id: "D1:11", speaker: Theodore, text: "I thought you might ask Big Anil. He always liked you better, and I still owe him for a cymbal."}
      - {id: "D1:12", speaker: Wren, text: "Everyone liked me better. All right, I'm in, on one condition. We don't play Lighthouse Girl, and you don't ask me why.", labels: [m7, m8]}
      - {id: "D1:13", speaker: Theodore, text: "It's the only one anybody knows! But fine. Agreed, and not asking.", labels: [m8]}
    memories:
      - {id: m1, kind: personal_event, owner: Theodore, text: "Theodore has been offered a reunion gig at the Anchor on 21 June.", evidence: ["D1:3"]}
      - {id: m2, kind: shared_memory, text: "Theodore and Wren once played to three people and a greyhound in Hull.", evidence: ["D1:4", "D1:5"]}
      - {id: m3, kind: persona, owner: Wren, text: "Wren is a piano tuner.", evidence: ["D1:6"]}
      - {id: m4, kind: persona, owner: Theodore, text: "Theodore is a conveyancing solicitor.", evidence: ["D1:7"]}
      - {id: m5, kind: persona, owner: Theodore, text: "Theodore has five-year-old twins.", evidence: ["D1:7"]}
      - {id: m6, kind: persona, owner: Theodore, text: "Theodore keeps his old green bass in the loft.", evidence: ["D1:9"]}
      - {id: m7, kind: persona, owner: Wren, text: "Wren refuses to play the song Lighthouse Girl.", evidence: ["D1:12"]}
      - {id: m8, kind: mutual_event, text: "Wren agrees to play the reunion gig with Theodore.", evidence: ["D1:12", "D1:13"]}
  - date: "2025-02-09 15:15"
    summary: "Wren reports that Anil will drum, and Theodore has found their lost demo tape with his bass. Wren lives on a narrowboat and admits to having tinnitus. They book a first rehearsal in a scout hut."
    utterances:
      - {id: "D2:1", speaker: Wren, text: "If I cut out, it's because I'm going under a bridge. I live on a narrowboat now, did I say? She's called Second Thoughts.", labels: [m9]}
      - {id: "D2:2", speaker: Theodore, text: "You did not say. Are you steering and phoning at once?"}
      - {id: "D2:3", speaker: Wren, text: "At three miles an hour, yes. Anyway, Big Anil says he'll do it. He also says the cymbal was ninety quid.", labels: [m10], callbacks: ["D1:11"]}
      - {id: "D2:4", speaker: Theodore, text: "It was cracked before I sat on it. But that's excellent. How did he sound?"}
      - {id: "D2:5", speaker: Wren, text: "Calm. Suspiciously calm. I think he's got a rowing machine."}
      - {id: "D2:6", speaker: Theodore, text: "Well, I've been up to the loft. The green bass is fine, and in the case was our demo cassette, the one we thought was lost.", labels: [m6, m11], callbacks: ["D1:9"]}
      - {id: "D2:7", speaker: Wren, text: "The one we recorded in the college laundry? With the dryer going all through side two?", labels: [m12]}
      - {id: "D2:8", speaker: Theodore, text: "It kept better time than we did. I've nothing to play it on, so for now it's a masterpiece.", labels: [m12]}
      - {id: "D2:9", speaker: Wren, text: "Leave it that way. Listen, we'll have to be quieter than we were. I've got tinnitus in my left ear, and I can't afford for it to get worse.", labels: [m13]}
      - {id: "D2:10", speaker: Theodore, text: "No, not when you spend all day listening to other people's pianos. Is it bad?", labels: [m3], callbacks: ["D1:6"]}
      - {id: "D2:11", speaker: Wren, text: "Roughly a B flat, all the time. You get used to it, like a lodger."}
      - {id: "D2:12", speaker: Theodore, text: "Then we'll turn down. I can get the scout hut behind my house for eight pounds an hour. Is the eighth of March any good?", labels: [m14]}
      - {id: "D2:13", speaker: Wren, text: "Eighth of March, scout hut. Hang on, there's a swan being difficult.", labels: [m14]}
    memories:
      - {id: m9, kind: persona, owner: Wren, text: "Wren lives on a narrowboat called Second Thoughts.", evidence: ["D2:1"]}
      - {id: m10, kind: personal_event, owner: Wren, text: "Wren has recruited Big Anil to play drums.", evidence: ["D2:3"]}
      - {id: m11, kind: personal_event, owner: Theodore, text: "Theodore found the band's lost demo cassette in his bass case.", evidence: ["D2:6"]}
      - {id: m12, kind: shared_memory, text: "Theodore and Wren recorded their demo in the college laundry.", evidence: ["D2:7", "D2:8"]}
      - {id: m13, kind: persona, owner: Wren, text: "Wren has tinnitus in the left ear.", evidence: ["D2:9"]}
      - {id: m14, kind: mutual_event, text: "Theodore and Wren arrange a rehearsal in a scout hut on 8 March.", evidence: ["D2:12", "D2:13"]}
  - date: "2025-03-16 21:00"
    summary: "Theodore and Wren go over their first rehearsal and argue about the set list. Theodore confesses to stage fright and is being considered for a partnership. Wren has written a new song, and they agree to try it."
    utterances:
      - {id: "D3:1", speaker: Theodore, text: "I have drawn up a set list. It has a column for key and a column for risk."}
      - {id: "D3:2", speaker: Wren, text: "Of course it has. Have your fingers recovered? You bled on a knot-tying display in that scout hut.", labels: [m14, m15], callbacks: ["D2:12"]}
      - {id: "D3:3", speaker: Theodore, text: "And you forgot the words to the opener and sang the fire regulations off the wall. I thought they scanned rather better.", labels: [m15]}
      - {id: "D3:4", speaker: Wren, text: "They did. Read me the list, then."}
      - {id: "D3:5", speaker: Theodore, text: "Seven songs, twenty-six minutes. We need thirty. I merely observe that Lighthouse Girl is four minutes long.", labels: [m7], callbacks: ["D1:12"]}
      - {id: "D3:6", speaker: Wren, text: "And I merely observe that you promised. No, Theo."}
      - {id: "D3:7", speaker: Theodore, text: "Withdrawn. Sorry. I'm a bit frayed. They're considering me for partner at work, so I'm being enthusiastic eleven hours a day.", labels: [m16]}
      - {id: "D3:8", speaker: Wren, text: "Do you even want to be one?"}
      - {id: "D3:9", speaker: Theodore, text: "I want to have been asked. Also, since we're being honest, I'm terrified of going on stage. I was sick before every gig we ever did.", labels: [m17]}
      - {id: "D3:10", speaker: Wren, text: "Every one? I thought you were off phoning your mum. Why on earth did you suggest this?"}
      - {id: "D3:11", speaker: Theodore, text: "I'd like my two to see me do something other than look at a laptop, once, before they're old enough to be embarrassed.", labels: [m5], callbacks: ["D1:7"]}
      - {id: "D3:12", speaker: Wren, text: "That's annoyingly good. Okay, I might have your four minutes. I've written something, first time in ten years. It's called Winding Hole.", labels: [m18]}
      - {id: "D3:13", speaker: Wren, text: "Before you say anything, it's a place where you turn a boat round."}
      - {id: "D3:14", speaker: Theodore, text: "I wasn't going to say a word. Send it over and it goes in at number eight, risk unknown.", labels: [m19]}
    memories:
      - {id: m15, kind: shared_memory, text: "Theodore and Wren had a chaotic first rehearsal in the scout hut.", evidence: ["D3:2", "D3:3"]}
      - {id: m16, kind: personal_event, owner: Theodore, text: "Theodore is being considered for a partnership at work.", evidence: ["D3:7"]}
      - {id: m17, kind: persona, owner: Theodore, text: "Theodore suffers from stage fright.", evidence: ["D3:9"]}
      - {id: m18, kind: personal_event, owner: Wren, text: "Wren has written a new song called Winding Hole.", evidence: ["D3:12"]}
      - {id: m19, kind: mutual_event, text: "Theodore agrees to add Wren's new song to the set list.", evidence: ["D3:14"]}
  - date: "2025-04-27 18:20"
    summary: "The Anchor has shut early and Anil has broken his wrist. Theodore wants to cancel, but Wren proposes a boatyard in July and a drum machine. They recall busking their way home from Calais and decide to go on."
    utterances:
      - {id: "D4:1", speaker: Wren, text: "Three missed calls. Either someone's dead or you've changed a font."}
      - {id: "D4:2", speaker: Theodore, text: "The Anchor's shut. The brewery sold early and there's a hoarding round it already. So that's June gone.", labels: [m1, m20], callbacks: ["D1:3"]}
      - {id: "D4:3", speaker: Wren, text: "Oh, hell. Then I may as well tell you mine. Big Anil's broken his wrist falling off a paddleboard. No drumming until autumn.", labels: [m10, m21], callbacks: ["D2:3"]}
      - {id: "D4:4", speaker: Theodore, text: "No venue and no drummer. I think we should take the hint, don't you? I can send a dignified email."}
      - {id: "D4:5", speaker: Wren, text: "You sound relieved. Is this the hint talking, or the bit of you that throws up before going on?", labels: [m17], callbacks: ["D3:9"]}
      - {id: "D4:6", speaker: Theodore, text: "About sixty-forty. I decline to say which way round."}
      - {id: "D4:7", speaker: Wren, text: "We've had worse. We got home from Calais with no van and no money, by busking the same two songs in the ferry terminal for nine hours.", labels: [m22]}
      - {id: "D4:8", speaker: Theodore, text: "People paid us to move further away. And we were twenty-one, Wren. I have a back now.", labels: [m22]}
      - {id: "D4:9", speaker: Wren, text: "The boatyard at Cropley has a big shed, and the owner, Marguerite, owes me a favour. It's free on the nineteenth of July. Holds eighty, if nobody leans on anything.", labels: [m23]}
      - {id: "D4:10", speaker: Theodore, text: "Has it got public liability insurance?"}
      - {id: "D4:11", speaker: Wren, text: "It's got a lifebelt. And I've a drum machine I took out of a dead church organ. It does waltz, march and bossa nova.", labels: [m24]}
      - {id: "D4:12", speaker: Theodore, text: "Our entire catalogue as bossa nova. I hate that I want to hear it."}
      - {id: "D4:13", speaker: Wren, text: "Is that a yes? I need to tell her tonight."}
      - {id: "D4:14", speaker: Theodore, text: "It's a yes. Nineteenth of July, the two of us and an appliance.", labels: [m25]}
    memories:
      - {id: m20, kind: personal_event, owner: Theodore, text: "Theodore has learned that the Anchor closed early.", evidence: ["D4:2"]}
      - {id: m21, kind: personal_event, owner: Wren, text: "Wren has heard that Anil cannot drum because of a broken wrist.", evidence: ["D4:3"]}
      - {id: m22, kind: shared_memory, text: "Theodore and Wren busked in the Calais ferry terminal to pay their way home.", evidence: ["D4:7", "D4:8"]}
      - {id: m23, kind: personal_event, owner: Wren, text: "Wren has found a boatyard shed at Cropley for the gig.", evidence: ["D4:9"]}
      - {id: m24, kind: persona, owner: Wren, text: "Wren owns a drum machine taken from a church organ.", evidence: ["D4:11"]}
      - {id: m25, kind: mutual_event, text: "Theodore and Wren agree to go ahead as a duo on 19 July.", evidence: ["D4:14"]}
  - date: "2025-06-15 22:10"
    summary: "Theodore has turned down the partnership for a four-day week, and fifty-two tickets have been sold. Having heard the old demo, he learns that Wren wrote Lighthouse Girl about a sister, Josie, who has since died. He promises to copy the few seconds of her laughter on the tape."
    utterances:
      - {id: "D5:1", speaker: Theodore, text: "Fifty-two tickets sold. I don't know fifty-two people. Who are they?", labels: [m26]}
      - {id: "D5:2", speaker: Wren, text: "Boaters, mostly. They'll go to anything with a toilet. How's the campaign going, did they put your name on the door?", labels: [m16], callbacks: ["D3:7"]}
      - {id: "D5:3", speaker: Theodore, text: "They offered, and I heard myself ask for Fridays off instead. So I'm on four days a week and the senior partner looks at me as if I'd joined a circus.", labels: [m27]}
      - {id: "D5:4", speaker: Wren, text: "Theo! What do you do with a whole Friday?"}
      - {id: "D5:5", speaker: Theodore, text: "Last week I bought a tape deck from a charity shop and finally played the cassette. There's a girl laughing at the end of Lighthouse Girl. I couldn't place her.", labels: [m11], callbacks: ["D1:12", "D2:6"]}
      - {id: "D5:6", speaker: Wren, text: "Oh. I didn't know that was on there."}
      - {id: "D5:7", speaker: Wren, text: "That's Josie. My little sister, she was visiting that weekend. I wrote it about her, because she'd never sleep with the light off. She died three years ago.", labels: [m28]}
      - {id: "D5:8", speaker: Theodore, text: "Wren, I'm so sorry. I had no idea. And I went on at you about needing four more minutes.", callbacks: ["D3:5"]}
      - {id: "D5:9", speaker: Wren, text: "You couldn't have known, I didn't tell anyone from back then. It was nice having some people who thought she was still about."}
      - {id: "D5:10", speaker: Theodore, text: "She did our merchandise that once, didn't she? We came off stage and she'd swapped all the T-shirts for a canoe.", labels: [m29]}
      - {id: "D5:11", speaker: Wren, text: "And we had to carry it home on the night bus. I'd forgotten that. How long does she laugh for?", labels: [m29]}
      - {id: "D5:12", speaker: Theodore, text: "About six seconds. Then she says you've got a sock stuck to your back."}
      - {id: "D5:13", speaker: Wren, text: "I haven't got her laughing on anything. Could you copy it? I might not listen."}
      - {id: "D5:14", speaker: Theodore, text: "I'll do it tonight, just those seconds, without the song. You can leave it unopened for as long as you like.", labels: [m30]}
    memories:
      - {id: m26, kind: personal_event, owner: Theodore, text: "Theodore has sold fifty-two tickets for the gig.", evidence: ["D5:1"]}
      - {id: m27, kind: persona, owner: Theodore, text: "Theodore works four days a week after turning down the partnership.", evidence: ["D5:3"]}
      - {id: m28, kind: persona, owner: Wren, text: "Wren wrote Lighthouse Girl about Josie, a younger sister who died three years ago.", evidence: ["D5:7"]}
      - {id: m29, kind: shared_memory, text: "Theodore and Wren carried home a canoe that Josie had swapped for their T-shirts.", evidence: ["D5:10", "D5:11"]}
      - {id: m30, kind: mutual_event, text: "Theodore promises to copy the recording of Josie's laugh for Wren.", evidence: ["D5:14"]}
  - date: "2025-07-20 11:45"
    summary: "The morning after the gig, Theodore and Wren relive a power cut and Wren's unplanned performance of Lighthouse Girl. They give the takings to a hospice. Wren is leaving for Wales by boat, and Theodore proposes recording a song in October."
    utterances:
      - {id: "D6:1", speaker: Wren, text: "Are you alive? I've found one of your shoes on my roof."}
      - {id: "D6:2", speaker: Theodore, text: "Barely. I can't close my left hand. Did we really blow the fuses in the second song, or did I dream that?"}
      - {id: "D6:3", speaker: Wren, text: "We really did. Seventy people holding up phone torches, and the drum machine carrying on in bossa nova because it's the only thing with batteries.", labels: [m24, m31], callbacks: ["D4:11"]}
      - {id: "D6:4", speaker: Theodore, text: "I was so busy looking for the fuse box I forgot to be frightened. First gig of my life I've kept my dinner down.", labels: [m17, m31, m32], callbacks: ["D3:9"]}
      - {id: "D6:5", speaker: Wren, text: "I noticed. You even moved your feet at one point."}
      - {id: "D6:6", speaker: Theodore, text: "That was cramp. I didn't know you were going to do Lighthouse Girl. I nearly missed my entry.", labels: [m7, m33], callbacks: ["D1:12"]}
      - {id: "D6:7", speaker: Wren, text: "Nor did I. I'd listened to Josie's six seconds that afternoon, and then it was dark, with all those little lights. I don't think I'll do it again.", labels: [m28, m30, m33], callbacks: ["D5:7", "D5:12", "D5:14"]}
      - {id: "D6:8", speaker: Theodore, text: "You don't need to. Once was right."}
      - {id: "D6:9", speaker: Wren, text: "Stop it, I'm dehydrated, I can't spare the water. What did we take on the door?"}
      - {id: "D6:10", speaker: Theodore, text: "Four hundred and twelve pounds and a foreign coin. I've made a spreadsheet, but I don't want any of it."}
      - {id: "D6:11", speaker: Wren, text: "Me neither. Could it go to St Brannock's Hospice? They were good to my family.", labels: [m34]}
      - {id: "D6:12", speaker: Theodore, text: "I'll send it tomorrow. So what happens now? Do we go quiet until somebody else closes a pub?", labels: [m34]}
      - {id: "D6:13", speaker: Wren, text: "I'm taking the boat up to Llangollen next week, back when the leaves drop. I've half of another song, if you want to ruin it with me.", labels: [m35]}
      - {id: "D6:14", speaker: Theodore, text: "First weekend in October, my garage, and we record it properly. Bring the shoe.", labels: [m36]}
    memories:
      - {id: m31, kind: shared_memory, text: "Theodore and Wren played through a power cut at the reunion gig.", evidence: ["D6:3", "D6:4"]}
      - {id: m32, kind: personal_event, owner: Theodore, text: "Theodore got through a gig without being sick for the first time.", evidence: ["D6:4"]}
      - {id: m33, kind: personal_event, owner: Wren, text: "Wren sang Lighthouse Girl at the gig without planning to.", evidence: ["D6:6", "D6:7"]}
      - {id: m34, kind: mutual_event, text: "Theodore and Wren agree to give the takings to St Brannock's Hospice.", evidence: ["D6:11", "D6:12"]}
      - {id: m35, kind: personal_event, owner: Wren, text: "Wren is taking the boat to Llangollen next week.", evidence: ["D6:13"]}
      - {id: m36, kind: mutual_event, text: "Theodore proposes recording Wren's next song together in October.", evidence: ["D6:14"]}
questions:
  - {text: "What was the student band's name?", answer: "Damp Almanac", category: single-hop, evidence: ["D1:3"]}
  - {text: "How does Wren earn a living?", answer: "By tuning pianos", category: single-hop, evidence: ["D1:6"]}
  - {text: "What is Wren's floating home called?", answer: "Second Thoughts", category: single-hop, evidence: ["D2:1"]}
  - {text: "How did the drummer injure himself?", answer: "He broke his wrist falling off a paddleboard.", category: single-hop, evidence: ["D4:3"]}
  - {text: "How much money did the reunion bring in?", answer: "412 pounds", category: single-hop, evidence: ["D6:10"]}
  - {text: "What lay behind the condition that Wren set for joining the reunion?", answer: "The banned song, Lighthouse Girl, is about Wren's sister Josie, who died.", category: multi-hop, evidence: ["D1:12", "D5:7"]}
  - {text: "What came of the promotion that Theodore was in line for?", answer: "He was offered the partnership but asked for Fridays off instead.", category: multi-hop, evidence: ["D3:7", "D5:3"]}
  - {text: "In what room was Josie's laughter recorded?", answer: "The college laundry", category: multi-hop, evidence: ["D2:6", "D2:7", "D5:5", "D5:7"]}
  - {text: "How much later than first planned did the gig take place?", answer: "Four weeks, on 19 July instead of 21 June 2025", category: temporal, evidence: ["D1:3", "D4:14"]}
  - {text: "In about what year did Wren's sister die?", answer: "2022", category: temporal, evidence: ["D5:7"]}
  - {text: "Which of the two could better advise a friend on the legal side of buying a house?", answer: "Theodore, because conveyancing is the legal transfer of property", category: open-domain, evidence: ["D1:7"]}
  - {text: "In which ear does Theodore have ringing?", answer: null, category: adversarial, evidence: ["D2:9"]}
