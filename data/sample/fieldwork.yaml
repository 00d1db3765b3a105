id: fieldwork
speakers: [Oksana, Dele]
sessions:
  - date: "2024-04-14 19:20"
    summary: "Oksana has landed on Skarra to count seabirds until August, sharing a hut with the warden, Morag. Dele's thesis on river sediment is due on 28 June and he is stuck on chapter four. He agrees to look after her cactus, and they remember the day their office flooded."
    utterances:
      - {id: "D1:1", speaker: Oksana, text: "Testing. If this arrives, the signal works from exactly one rock on Skarra and I am standing on it."}
      - {id: "D1:2", speaker: Dele, text: "It arrives! Your desk has been empty three days and people are already leaving mugs on it. How long is the sentence again?"}
      - {id: "D1:3", speaker: Oksana, text: "Until the end of August. I count guillemots and puffins, I write down the number, I doubt the number, I start over.", labels: [m1]}
      - {id: "D1:4", speaker: Dele, text: "Sounds like my life with better scenery. The thesis goes in on 28 June and chapter four is currently a heading.", labels: [m2]}
      - {id: "D1:5", speaker: Oksana, text: "Five years of river sediment and you can't find anything to say about it?", labels: [m3]}
      - {id: "D1:6", speaker: Dele, text: "It goes downstream, Oksana. I keep trying to make that last forty pages. Are you alone out there?", labels: [m3]}
      - {id: "D1:7", speaker: Oksana, text: "There's the warden, Morag. We share the hut. She said eleven words yesterday and four of them were about my boots.", labels: [m4]}
      - {id: "D1:8", speaker: Dele, text: "You left your cactus behind, by the way. It's on the filing cabinet looking betrayed."}
      - {id: "D1:9", speaker: Oksana, text: "Gregor! Oh no. Will you take him? One spoonful of water a month, and no kindness beyond that.", labels: [m5]}
      - {id: "D1:10", speaker: Dele, text: "Fine, he can stay with me. He did survive the day the ceiling pipe burst, which is more than the printer managed.", labels: [m6, m7]}
      - {id: "D1:11", speaker: Oksana, text: "The two of us bailing out the office with a salad bowl while you shouted about backups. Happy times.", labels: [m7]}
      - {id: "D1:12", speaker: Dele, text: "I stand by the shouting. Do you need anything posted?"}
      - {id: "D1:13", speaker: Oksana, text: "Salty liquorice, if you can find it. It's the only sweet I really love, and nobody ever steals it.", labels: [m8]}
    memories:
      - {id: m1, kind: personal_event, owner: Oksana, text: "Oksana is counting seabirds on Skarra until the end of August.", evidence: ["D1:1", "D1:3"]}
      - {id: m2, kind: personal_event, owner: Dele, text: "Dele's thesis is due on 28 June.", evidence: ["D1:4"]}
      - {id: m3, kind: persona, owner: Dele, text: "Dele researches river sediment.", evidence: ["D1:5", "D1:6"]}
      - {id: m4, kind: personal_event, owner: Oksana, text: "Oksana shares a hut with the warden, Morag.", evidence: ["D1:7"]}
      - {id: m5, kind: persona, owner: Oksana, text: "Oksana owns a cactus called Gregor.", evidence: ["D1:8", "D1:9"]}
      - {id: m6, kind: mutual_event, text: "Dele agrees to look after Oksana's cactus.", evidence: ["D1:9", "D1:10"]}
      - {id: m7, kind: shared_memory, text: "Oksana and Dele once bailed out their flooded office with a salad bowl.", evidence: ["D1:10", "D1:11"]}
      - {id: m8, kind: persona, owner: Oksana, text: "Oksana loves salty liquorice.", evidence: ["D1:13"]}
  - date: "2024-05-09 21:05"
    summary: "Dele has found a units error in his model and is working nights in the library. Oksana has met a one-footed puffin she calls the Admiral, and has lost her clicker over a cliff. Dele has an interview with a consultancy in Leeds, and Oksana offers to proofread for him."
    utterances:
      - {id: "D2:1", speaker: Dele, text: "Hypothetically, if a man had mixed up millimetres and metres in his model two years ago, what should that man do?", labels: [m9]}
      - {id: "D2:2", speaker: Oksana, text: "Hypothetically he should have some toast before touching anything. How bad?"}
      - {id: "D2:3", speaker: Dele, text: "My river has been transporting boulders the size of bungalows. I have to rerun everything. I'm basically nocturnal now, the library cleaners know me by name.", labels: [m9]}
      - {id: "D2:4", speaker: Oksana, text: "Well, at least that gives you something to put in chapter four.", callbacks: ["D1:4"]}
      - {id: "D2:5", speaker: Dele, text: "Cruel, but I've written it down. Tell me something that isn't a number."}
      - {id: "D2:6", speaker: Oksana, text: "There's a puffin with one foot who lives behind the toilet shed. I call him the Admiral. He lands like a dropped sandwich.", labels: [m10]}
      - {id: "D2:7", speaker: Dele, text: "I would read a whole book about him."}
      - {id: "D2:8", speaker: Oksana, text: "I also dropped my clicker off a cliff, so I'm tallying with dried beans. Left pocket to right pocket, one bean per ten birds.", labels: [m11]}
      - {id: "D2:9", speaker: Dele, text: "And what did your talkative hut mate have to say about that?", labels: [m4], callbacks: ["D1:7"]}
      - {id: "D2:10", speaker: Oksana, text: "She asked for the beans back by Friday. They're for soup."}
      - {id: "D2:11", speaker: Dele, text: "In other news, a flood consultancy in Leeds wants to interview me. Real salary. They have a dental plan and chairs that go up and down.", labels: [m12]}
      - {id: "D2:12", speaker: Oksana, text: "Just don't get lost on the way, like when we took the wrong train to the Utrecht conference and ended up in Belgium.", labels: [m13]}
      - {id: "D2:13", speaker: Dele, text: "We were both holding that timetable. Anyway, I posted your liquorice on Monday. The woman in the shop asked if I was sure.", labels: [m8, m13], callbacks: ["D1:13"]}
      - {id: "D2:14", speaker: Oksana, text: "Hero. Send me your pages in return and I'll proofread them. It's light until eleven here and I've finished all the cereal boxes.", labels: [m14]}
    memories:
      - {id: m9, kind: personal_event, owner: Dele, text: "Dele found a units error in his model.", evidence: ["D2:1", "D2:3"]}
      - {id: m10, kind: personal_event, owner: Oksana, text: "Oksana has named a one-footed puffin the Admiral.", evidence: ["D2:6"]}
      - {id: m11, kind: personal_event, owner: Oksana, text: "Oksana is tallying birds with dried beans after losing her clicker.", evidence: ["D2:8"]}
      - {id: m12, kind: personal_event, owner: Dele, text: "Dele has an interview with a flood consultancy in Leeds.", evidence: ["D2:11"]}
      - {id: m13, kind: shared_memory, text: "Oksana and Dele once ended up in Belgium on the way to a conference in Utrecht.", evidence: ["D2:12", "D2:13"]}
      - {id: m14, kind: mutual_event, text: "Oksana offers to proofread Dele's thesis.", evidence: ["D2:14"]}
  - date: "2024-06-06 18:40"
    summary: "A storm has kept the supply boat away for twelve days and swept many guillemot eggs off the cliffs. Dele's deadline has moved to 30 August and he has accepted the Leeds job. He promises Oksana jollof rice when she is back."
    utterances:
      - {id: "D3:1", speaker: Oksana, text: "Twelve days without a supply boat. We are down to oats and a tin with no label, which we're saving for a special occasion.", labels: [m15]}
      - {id: "D3:2", speaker: Dele, text: "I saw the storm on the forecast and thought, she'll be under that. Are you all right?"}
      - {id: "D3:3", speaker: Oksana, text: "We are. The north cliff isn't. The waves went right over the low ledges and took about six hundred guillemot eggs in one night.", labels: [m16]}
      - {id: "D3:4", speaker: Oksana, text: "I know I'm only supposed to record it. I sat in the grass for an hour first."}
      - {id: "D3:5", speaker: Dele, text: "I'm sorry. I don't think recording it means you can't mind. Will they lay again?"}
      - {id: "D3:6", speaker: Oksana, text: "Some might. It's late, though. Talk about something else, please."}
      - {id: "D3:7", speaker: Dele, text: "All right. The graduate school took pity on me, so forget 28 June. I now submit on 30 August.", labels: [m2, m17], callbacks: ["D1:4"]}
      - {id: "D3:8", speaker: Oksana, text: "Is that a relief or just a longer corridor?"}
      - {id: "D3:9", speaker: Dele, text: "Both. And Leeds said yes, so I said yes back. I start in October, provided I've handed in.", labels: [m12, m18], callbacks: ["D2:11"]}
      - {id: "D3:10", speaker: Oksana, text: "Dele! You buried that under an extension form? You'll have to buy an iron."}
      - {id: "D3:11", speaker: Dele, text: "I'm hoping to stand near other people's. I hardly dare ask, but did the Admiral make it?", labels: [m10], callbacks: ["D2:6"]}
      - {id: "D3:12", speaker: Oksana, text: "Sat it out underground and emerged looking furious. What's that noise, are you frying something? Don't tell me. Tell me slowly."}
      - {id: "D3:13", speaker: Dele, text: "Onions. I always cook when I'm anxious. When you're back I'll make you my mother's jollof rice, the whole pot, burnt bottom included.", labels: [m19, m20]}
      - {id: "D3:14", speaker: Oksana, text: "I'm holding you to the burnt bit. I shall think about it during tonight's oats.", labels: [m20]}
    memories:
      - {id: m15, kind: personal_event, owner: Oksana, text: "Oksana has had no supply boat for twelve days.", evidence: ["D3:1"]}
      - {id: m16, kind: personal_event, owner: Oksana, text: "Oksana recorded the loss of about six hundred guillemot eggs in a storm.", evidence: ["D3:3"]}
      - {id: m17, kind: personal_event, owner: Dele, text: "Dele's thesis deadline has moved to 30 August.", evidence: ["D3:7"]}
      - {id: m18, kind: personal_event, owner: Dele, text: "Dele has accepted a job in Leeds starting in October.", evidence: ["D3:9"]}
      - {id: m19, kind: persona, owner: Dele, text: "Dele cooks when he is anxious.", evidence: ["D3:13"]}
      - {id: m20, kind: mutual_event, text: "Dele promises to cook Oksana jollof rice when she returns.", evidence: ["D3:13", "D3:14"]}
  - date: "2024-07-11 22:10"
    summary: "Oksana gives Dele her verdict on his draft, and he confesses to overwatering her cactus. She is ringing storm petrels at night and has been asked to stay until the end of September. They recall a disastrous pub quiz, and Dele admits he is frightened of public speaking."
    utterances:
      - {id: "D4:1", speaker: Dele, text: "You're up late for someone who lives by daylight."}
      - {id: "D4:2", speaker: Oksana, text: "We're ringing storm petrels all this week, and they only come ashore after dark. They weigh nothing and smell like an old wardrobe.", labels: [m21]}
      - {id: "D4:3", speaker: Dele, text: "Is that a good smell or a bad smell?"}
      - {id: "D4:4", speaker: Oksana, text: "The best. Now, I've proofread your pages. The argument is sound, but you use the word moreover sixty-three times.", labels: [m14, m22], callbacks: ["D2:14"]}
      - {id: "D4:5", speaker: Dele, text: "It's load-bearing. Take it out and people will see the paragraphs don't know each other."}
      - {id: "D4:6", speaker: Oksana, text: "You may keep five. Choose your favourites.", labels: [m22]}
      - {id: "D4:7", speaker: Dele, text: "While you're already disappointed in me: Gregor has gone soft at the bottom. I may have been watering him whenever I got stuck on a sentence.", labels: [m5, m6, m23], callbacks: ["D1:9", "D1:10"]}
      - {id: "D4:8", speaker: Oksana, text: "Oh, for pity's sake. Cut off the healthy top, let it dry, put it on grit. Then leave the room and stay out."}
      - {id: "D4:9", speaker: Dele, text: "Surgery at dawn. Any news that isn't my fault?"}
      - {id: "D4:10", speaker: Oksana, text: "The trust has asked me to stay to the end of September for the shearwater chicks. I said yes before thinking about showers.", labels: [m24]}
      - {id: "D4:11", speaker: Dele, text: "Of course you did. I've been asked to give the department seminar and said no before thinking at all. Speaking in public terrifies me, always has.", labels: [m25]}
      - {id: "D4:12", speaker: Oksana, text: "You were loud enough at the Crown quiz, when you overruled me on the capital of Australia and we came last.", labels: [m26]}
      - {id: "D4:13", speaker: Dele, text: "We won a wooden spoon, and I still maintain Sydney has the feel of a capital.", labels: [m26]}
      - {id: "D4:14", speaker: Oksana, text: "Something just hit the net. Go to bed."}
    memories:
      - {id: m21, kind: personal_event, owner: Oksana, text: "Oksana is ringing storm petrels at night.", evidence: ["D4:2"]}
      - {id: m22, kind: mutual_event, text: "Oksana tells Dele to cut most uses of the word moreover from his draft.", evidence: ["D4:4", "D4:6"]}
      - {id: m23, kind: personal_event, owner: Dele, text: "Dele has overwatered Oksana's cactus.", evidence: ["D4:7"]}
      - {id: m24, kind: personal_event, owner: Oksana, text: "Oksana has agreed to stay on the island until the end of September.", evidence: ["D4:10"]}
      - {id: m25, kind: persona, owner: Dele, text: "Dele is terrified of public speaking.", evidence: ["D4:11"]}
      - {id: m26, kind: shared_memory, text: "Oksana and Dele once came last in the quiz at the Crown.", evidence: ["D4:12", "D4:13"]}
  - date: "2024-08-29 16:30"
    summary: "Dele has submitted his thesis, but the Leeds job has been withdrawn. Oksana's final puffin count is up on last year, and she dreads the crossing home because she gets seasick. She offers him a mock viva before the real one on 15 October."
    utterances:
      - {id: "D5:1", speaker: Dele, text: "I submitted an hour ago. Two hundred and twelve pages. The portal said thank you for your upload, and that was the entire ceremony.", labels: [m27]}
      - {id: "D5:2", speaker: Oksana, text: "I have just cheered so loudly that a seal left. How do you feel?"}
      - {id: "D5:3", speaker: Dele, text: "Like when a fridge stops humming. I went and bought a single peach and ate it in the car park."}
      - {id: "D5:4", speaker: Oksana, text: "Correct behaviour. So now it's flat hunting in Leeds?", labels: [m18], callbacks: ["D3:9"]}
      - {id: "D5:5", speaker: Dele, text: "Ah. No. They lost a big contract and withdrew the offer last week. I didn't tell anyone because I thought I'd stop writing if I said it aloud.", labels: [m28]}
      - {id: "D5:6", speaker: Oksana, text: "Oh, Dele. What a rotten thing to carry around. Are you all right for rent?"}
      - {id: "D5:7", speaker: Dele, text: "Until Christmas, if I do some marking. Ask me again next week. How did your totals come out?"}
      - {id: "D5:8", speaker: Oksana, text: "Four thousand one hundred puffin pairs, up eight per cent. They've all gone to sea now, and the slope is horribly quiet.", labels: [m29]}
      - {id: "D5:9", speaker: Dele, text: "Is that an official figure, or were some of them eaten as soup?", labels: [m11], callbacks: ["D2:8", "D2:10"]}
      - {id: "D5:10", speaker: Oksana, text: "Audited and uneaten. Now I only have to dread the crossing home. I get seasick on anything, including pontoons. Excellent choice of career.", labels: [m30]}
      - {id: "D5:11", speaker: Dele, text: "I remember. The lab outing on the boating lake, when I had to pedal us back alone while you lay across the swan.", labels: [m31]}
      - {id: "D5:12", speaker: Oksana, text: "There was a swell. Have they given you a viva date?"}
      - {id: "D5:13", speaker: Dele, text: "The fifteenth of October, at ten in the morning.", labels: [m32]}
      - {id: "D5:14", speaker: Oksana, text: "Then since talking in front of people scares you so much, we're doing a mock one first. I'll be the nasty examiner. No arguments.", labels: [m25, m33], callbacks: ["D4:11"]}
    memories:
      - {id: m27, kind: personal_event, owner: Dele, text: "Dele submitted his thesis.", evidence: ["D5:1"]}
      - {id: m28, kind: personal_event, owner: Dele, text: "Dele's job offer in Leeds has been withdrawn.", evidence: ["D5:5"]}
      - {id: m29, kind: personal_event, owner: Oksana, text: "Oksana counted 4,100 pairs of puffins.", evidence: ["D5:8"]}
      - {id: m30, kind: persona, owner: Oksana, text: "Oksana gets seasick easily.", evidence: ["D5:10"]}
      - {id: m31, kind: shared_memory, text: "Dele once pedalled a queasy Oksana back across a boating lake.", evidence: ["D5:11"]}
      - {id: m32, kind: personal_event, owner: Dele, text: "Dele's viva is on 15 October.", evidence: ["D5:13"]}
      - {id: m33, kind: mutual_event, text: "Oksana offers to give Dele a mock viva.", evidence: ["D5:14"]}
  - date: "2024-10-17 12:15"
    summary: "Oksana is back on the mainland and staying with her sister in Dundee. Dele has passed his viva with minor corrections and has a six-month post with the river authority, while she has been offered the warden's job. They fix a dinner for Saturday, when she will get her cactus back."
    utterances:
      - {id: "D6:1", speaker: Oksana, text: "I have been in this supermarket for forty minutes. Why are there nineteen kinds of yoghurt? Who asked for this?"}
      - {id: "D6:2", speaker: Dele, text: "Pick the nearest and walk calmly to the exit. Where are you living, anyway?"}
      - {id: "D6:3", speaker: Oksana, text: "On my sister's sofa in Dundee. But never mind that, the viva was Tuesday and you've told me nothing. Well?", labels: [m32, m34], callbacks: ["D5:13"]}
      - {id: "D6:4", speaker: Dele, text: "Passed, minor corrections. Three hours. The external spent twenty minutes on one graph and then said he just liked the colours.", labels: [m35]}
      - {id: "D6:5", speaker: Oksana, text: "Doctor! I'm crying next to the cheese. A man has moved his trolley."}
      - {id: "D6:6", speaker: Dele, text: "There's even work, of a sort. Six months with the river authority, checking gauges. They supply the waders.", labels: [m36]}
      - {id: "D6:7", speaker: Oksana, text: "Then I'll trade you. Morag is retiring, and she's put me forward as warden. They've offered it. March to October, every year.", labels: [m4, m37], callbacks: ["D1:7"]}
      - {id: "D6:8", speaker: Dele, text: "That's enormous. Do you want it?"}
      - {id: "D6:9", speaker: Oksana, text: "On even days. On odd days I remember that I like cinemas and other people. I have until December to answer.", labels: [m37]}
      - {id: "D6:10", speaker: Dele, text: "For what it's worth, on our first day sharing an office you moved my desk so you could see the gulls on the bins.", labels: [m38]}
      - {id: "D6:11", speaker: Oksana, text: "You said you preferred the wall! Anyway, I'm passing through on Saturday, and I believe I'm owed a pot of jollof.", labels: [m20, m38], callbacks: ["D3:13"]}
      - {id: "D6:12", speaker: Dele, text: "So you are. Come at seven. Bring nothing, especially not nineteen yoghurts.", labels: [m39]}
      - {id: "D6:13", speaker: Oksana, text: "Seven it is. I may have panicked and bought four.", labels: [m39]}
      - {id: "D6:14", speaker: Dele, text: "You can collect your prickly friend too. He's a third of his old height since the amputation, but he has put out roots.", labels: [m23, m40], callbacks: ["D4:7", "D4:8"]}
    memories:
      - {id: m34, kind: personal_event, owner: Oksana, text: "Oksana is staying with her sister in Dundee.", evidence: ["D6:3"]}
      - {id: m35, kind: personal_event, owner: Dele, text: "Dele passed his viva with minor corrections.", evidence: ["D6:4"]}
      - {id: m36, kind: personal_event, owner: Dele, text: "Dele has a six-month job with the river authority.", evidence: ["D6:6"]}
      - {id: m37, kind: personal_event, owner: Oksana, text: "Oksana has been offered the job of island warden.", evidence: ["D6:7", "D6:9"]}
      - {id: m38, kind: shared_memory, text: "Oksana moved Dele's desk on their first day as office mates so that she could see the gulls.", evidence: ["D6:10", "D6:11"]}
      - {id: m39, kind: mutual_event, text: "Oksana and Dele arrange dinner for Saturday at seven.", evidence: ["D6:11", "D6:12", "D6:13"]}
      - {id: m40, kind: personal_event, owner: Dele, text: "Dele has got the cut-down cactus to root.", evidence: ["D6:14"]}
questions:
  - {text: "Which confectionery is Oksana fondest of?", answer: "Salty liquorice", category: single-hop, evidence: ["D1:13"]}
  - {text: "What mistake forced Dele to repeat his simulations?", answer: "He confused millimetres with metres", category: single-hop, evidence: ["D2:1", "D2:3"]}
  - {text: "What did Oksana keep count with after losing her equipment?", answer: "Dried beans", category: single-hop, evidence: ["D2:8"]}
  - {text: "Which word did Dele overuse in his draft?", answer: "Moreover", category: single-hop, evidence: ["D4:4"]}
  - {text: "How large was the puffin colony at Oksana's final count?", answer: "4,100 pairs", category: single-hop, evidence: ["D5:8"]}
  - {text: "What became of the plant that Oksana left in the office?", answer: "Dele took it in and overwatered it, then cut off the top, which rooted", category: multi-hop, evidence: ["D1:9", "D1:10", "D4:7", "D6:14"]}
  - {text: "How did Dele's employment plans change over the year?", answer: "He accepted a consultancy job in Leeds, the offer was withdrawn, and he got six months with the river authority", category: multi-hop, evidence: ["D3:9", "D5:5", "D6:6"]}
  - {text: "What post is Oksana offered when the woman she shared a hut with retires?", answer: "Warden of Skarra", category: multi-hop, evidence: ["D1:1", "D1:7", "D6:7"]}
  - {text: "On what date did Dele hand in his thesis?", answer: "29 August 2024", category: temporal, evidence: ["D5:1"]}
  - {text: "By how much was Oksana's time on the island lengthened?", answer: "One month, from the end of August to the end of September", category: temporal, evidence: ["D1:3", "D4:10"]}
  - {text: "Which city did Oksana probably give as her answer when Dele overruled her at the quiz?", answer: "Canberra", category: open-domain, evidence: ["D4:12", "D4:13"]}
  - {text: "What kinds of vessel make Dele seasick?", answer: null, category: adversarial, evidence: ["D5:10"]}
