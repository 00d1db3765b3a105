id: boat
speakers: [Harriet, Yusuf]
sessions:
  - date: "2024-03-02 10:15"
    summary: "Harriet and Yusuf take stock of Perpetua, the narrowboat they bought for nine thousand pounds. They disagree about the paint colour but divide the work, with wood for her and the engine for him. Yusuf wants to cruise to Llangollen in August."
    utterances:
      - {id: "D1:1", speaker: Harriet, text: "I've just put my foot through the kitchen floor. I'd like it noted that you called this boat basically sound."}
      - {id: "D1:2", speaker: Yusuf, text: "It's a galley, and I said spiritually sound. What did you expect for nine thousand pounds?", labels: [m1]}
      - {id: "D1:3", speaker: Harriet, text: "A floor. I've been a joiner for twenty years and I have never before met plywood you could spread.", labels: [m2]}
      - {id: "D1:4", speaker: Yusuf, text: "You were standing beside me at that auction in the sleet. You actually lifted my elbow for the last bid.", labels: [m3]}
      - {id: "D1:5", speaker: Harriet, text: "I was cold and wanted to go home. And now we own forty-five feet of rust called Perpetua.", labels: [m1, m3]}
      - {id: "D1:6", speaker: Yusuf, text: "Rust is just iron going back to nature. I teach this to Year Nine. It's the only bit of chemistry they enjoy, apart from fire.", labels: [m4]}
      - {id: "D1:7", speaker: Harriet, text: "Lovely. Does the engine run?"}
      - {id: "D1:8", speaker: Yusuf, text: "It's a 1974 Lister. It doesn't run as such, but there's a mouse nest in it, so it has been of use to somebody."}
      - {id: "D1:9", speaker: Harriet, text: "Right. I do everything wooden, you do the engine, and neither of us offers the other any advice.", labels: [m5]}
      - {id: "D1:10", speaker: Yusuf, text: "Agreed. Although, looking ahead, I do see her in crimson.", labels: [m5, m6]}
      - {id: "D1:11", speaker: Harriet, text: "That lasted four seconds. Dark green. I'm not going about in a postbox.", labels: [m7]}
      - {id: "D1:12", speaker: Yusuf, text: "We can argue on the way to Wales. I want to take her to Llangollen in August, over the big aqueduct.", labels: [m8]}
      - {id: "D1:13", speaker: Harriet, text: "I want my boot back. It's still under the floor. Pass me that crowbar."}
    memories:
      - {id: m1, kind: shared_memory, text: "Harriet and Yusuf bought the narrowboat Perpetua for nine thousand pounds.", evidence: ["D1:2", "D1:5"]}
      - {id: m2, kind: persona, owner: Harriet, text: "Harriet is a joiner.", evidence: ["D1:3"]}
      - {id: m3, kind: shared_memory, text: "Harriet and Yusuf bid for their boat at an auction in the sleet.", evidence: ["D1:4", "D1:5"]}
      - {id: m4, kind: persona, owner: Yusuf, text: "Yusuf teaches chemistry.", evidence: ["D1:6"]}
      - {id: m5, kind: mutual_event, text: "Harriet and Yusuf agree that she does the woodwork and he does the engine.", evidence: ["D1:9", "D1:10"]}
      - {id: m6, kind: persona, owner: Yusuf, text: "Yusuf wants the boat painted crimson.", evidence: ["D1:10"]}
      - {id: m7, kind: persona, owner: Harriet, text: "Harriet wants the boat painted dark green.", evidence: ["D1:11"]}
      - {id: m8, kind: personal_event, owner: Yusuf, text: "Yusuf plans to take the boat to Llangollen in August.", evidence: ["D1:12"]}
  - date: "2024-03-23 16:40"
    summary: "The hull survey finds thin steel, and a welder called Big Maureen quotes 3,800 pounds. Harriet has salvaged maple from a school gym, while Yusuf has bought a brass horn without asking. They agree that anything over fifty pounds needs both their votes."
    utterances:
      - {id: "D2:1", speaker: Yusuf, text: "The surveyor's been. Would you like the news sitting down, or is there still nowhere to sit?"}
      - {id: "D2:2", speaker: Harriet, text: "I'm on a bucket. Go on."}
      - {id: "D2:3", speaker: Yusuf, text: "The hull's down to two millimetres at the stern. It needs new plates. The yard's welder, Big Maureen, says three thousand eight hundred.", labels: [m9]}
      - {id: "D2:4", speaker: Harriet, text: "That's nearly half of the nine thousand we paid for the whole thing.", labels: [m1], callbacks: ["D1:2"]}
      - {id: "D2:5", speaker: Yusuf, text: "She did say she'd seen worse. Admittedly it was at the bottom of a lock."}
      - {id: "D2:6", speaker: Harriet, text: "Well, I've saved us something. They're knocking down a school gym in Stone and I got the maple floor for nothing. Badminton lines and all.", labels: [m10]}
      - {id: "D2:7", speaker: Yusuf, text: "Can we keep the lines? I'd like to be able to call you out."}
      - {id: "D2:8", speaker: Harriet, text: "No. What's in the box you're hiding behind your legs?"}
      - {id: "D2:9", speaker: Yusuf, text: "A brass horn. Edwardian. It was only a hundred and forty pounds, and every vessel needs a voice.", labels: [m11]}
      - {id: "D2:10", speaker: Harriet, text: "This is the camping trip in Arran all over again. You brought a coffee grinder and we had no tent poles.", labels: [m12]}
      - {id: "D2:11", speaker: Yusuf, text: "And we drank wonderful coffee all night in the car.", labels: [m12]}
      - {id: "D2:12", speaker: Harriet, text: "Have you so much as touched the Lister, or are the mice still in charge?", callbacks: ["D1:8"]}
      - {id: "D2:13", speaker: Yusuf, text: "They've been served notice. I'm reading the manual first, for atmosphere."}
      - {id: "D2:14", speaker: Harriet, text: "New rule. Anything over fifty pounds needs both of us to say yes. Out loud, in advance.", labels: [m13]}
      - {id: "D2:15", speaker: Yusuf, text: "Fine, fifty. But you'll thank me the first time we meet fog.", labels: [m13]}
    memories:
      - {id: m9, kind: personal_event, owner: Yusuf, text: "Yusuf got a quote of 3,800 pounds from Big Maureen for replating the hull.", evidence: ["D2:3"]}
      - {id: m10, kind: personal_event, owner: Harriet, text: "Harriet salvaged a maple floor from a school gym.", evidence: ["D2:6"]}
      - {id: m11, kind: personal_event, owner: Yusuf, text: "Yusuf bought a brass horn for 140 pounds.", evidence: ["D2:9"]}
      - {id: m12, kind: shared_memory, text: "Harriet and Yusuf once went camping on Arran without tent poles.", evidence: ["D2:10", "D2:11"]}
      - {id: m13, kind: mutual_event, text: "Harriet and Yusuf agree that purchases over fifty pounds need the consent of both.", evidence: ["D2:14", "D2:15"]}
  - date: "2024-05-11 09:30"
    summary: "The welding is finished and cost more than quoted. Harriet confesses to buying a stove without asking, and Yusuf has had the engine running for eleven seconds. A stray cat has moved aboard despite his allergy, and Harriet reveals that she cannot swim."
    utterances:
      - {id: "D3:1", speaker: Harriet, text: "There is a cat in the wardrobe. Large, grey, one ear. Is he anything to do with you?", labels: [m14]}
      - {id: "D3:2", speaker: Yusuf, text: "Certainly not, I'm allergic to cats. He's called Bilge and he prefers the salmon pouches.", labels: [m14, m15]}
      - {id: "D3:3", speaker: Harriet, text: "You're feeding an animal that makes your eyes swell shut."}
      - {id: "D3:4", speaker: Yusuf, text: "He has a persuasive manner. Did you see Maureen's finished? Beautiful seams. Four thousand two hundred in the end, she found another hole.", labels: [m9, m16], callbacks: ["D2:3"]}
      - {id: "D3:5", speaker: Harriet, text: "Of course she did. Well, I suppose it's cheaper than sinking."}
      - {id: "D3:6", speaker: Yusuf, text: "Why is there a tarpaulin in the corner with a chimney coming out of it?"}
      - {id: "D3:7", speaker: Harriet, text: "It's a cast-iron stove. It was three hundred, there was another man looking at it, and I had to act.", labels: [m17]}
      - {id: "D3:8", speaker: Yusuf, text: "Three hundred! And what became of both partners approving any large purchase? I don't recall being consulted. Oh, this is the best day of my life.", labels: [m13], callbacks: ["D2:14"]}
      - {id: "D3:9", speaker: Harriet, text: "Enjoy it quietly. You're dripping oil on my chisels."}
      - {id: "D3:10", speaker: Yusuf, text: "That's the oil of victory. I had her firing on Thursday for eleven whole seconds. A man on the towpath took his hat off.", labels: [m18]}
      - {id: "D3:11", speaker: Harriet, text: "He was probably wafting the smoke. Can you hold this batten? I'm not going along the outside ledge to do it."}
      - {id: "D3:12", speaker: Yusuf, text: "You never go on that side. It's only four feet of water, you'd paddle out."}
      - {id: "D3:13", speaker: Harriet, text: "I can't swim, all right? Never learned. Make one joke and I'll nail your sleeve to something.", labels: [m19]}
      - {id: "D3:14", speaker: Yusuf, text: "No joke. I'll do the water side from now on, and you can have my lifejacket. It's on the hook.", labels: [m20]}
    memories:
      - {id: m14, kind: personal_event, owner: Yusuf, text: "Yusuf is feeding a stray cat that he calls Bilge.", evidence: ["D3:1", "D3:2"]}
      - {id: m15, kind: persona, owner: Yusuf, text: "Yusuf is allergic to cats.", evidence: ["D3:2"]}
      - {id: m16, kind: personal_event, owner: Yusuf, text: "Yusuf reports that the welding cost 4,200 pounds.", evidence: ["D3:4"]}
      - {id: m17, kind: personal_event, owner: Harriet, text: "Harriet bought a cast-iron stove for 300 pounds.", evidence: ["D3:7"]}
      - {id: m18, kind: personal_event, owner: Yusuf, text: "Yusuf got the engine to run for eleven seconds.", evidence: ["D3:10"]}
      - {id: m19, kind: persona, owner: Harriet, text: "Harriet cannot swim.", evidence: ["D3:13"]}
      - {id: m20, kind: mutual_event, text: "Yusuf offers to do the jobs on the water side for Harriet.", evidence: ["D3:14"]}
  - date: "2024-07-06 18:05"
    summary: "The gearbox has cracked and a replacement will not come until September, so the August cruise is off. Harriet has laid the floor and learned that her landlord is selling her flat. A coin toss settles the paint colour in her favour."
    utterances:
      - {id: "D4:1", speaker: Yusuf, text: "I've brought chips. I want you to eat several before I say anything."}
      - {id: "D4:2", speaker: Harriet, text: "What have you broken, Yusuf?"}
      - {id: "D4:3", speaker: Yusuf, text: "Nothing, I merely discovered it. The gearbox casing is cracked. There's a man in Devon with a spare, but he's away until September.", labels: [m21]}
      - {id: "D4:4", speaker: Harriet, text: "So that's Llangollen off, then. I'd booked the fortnight and everything.", labels: [m8, m22], callbacks: ["D1:12"]}
      - {id: "D4:5", speaker: Yusuf, text: "I know. I'm sorry. I'd bought a phrase book."}
      - {id: "D4:6", speaker: Yusuf, text: "You're not shouting. It's unsettling. Are the chips that good?"}
      - {id: "D4:7", speaker: Harriet, text: "My landlord's selling the flat. I've got to be out by the end of October, and everything else round here costs double.", labels: [m23]}
      - {id: "D4:8", speaker: Yusuf, text: "Oh, Harriet. After twelve years? We carried your piano up those stairs together. I left part of a thumb on the second landing.", labels: [m24]}
      - {id: "D4:9", speaker: Harriet, text: "You carried the stool. Anyway, I don't want to discuss it. Look down and say something nice.", labels: [m24]}
      - {id: "D4:10", speaker: Yusuf, text: "Is this the maple? It's glorious. And you've left one badminton line by the bathroom, you sentimental old thing.", labels: [m10, m25], callbacks: ["D2:6"]}
      - {id: "D4:11", speaker: Harriet, text: "The sander missed it. Now, the paint has to be ordered on Monday, and you're still not having crimson.", labels: [m6], callbacks: ["D1:10", "D1:11"]}
      - {id: "D4:12", speaker: Yusuf, text: "Then let fate decide. Heads I win, tails you do. There. Oh. Best of three?", labels: [m26]}
      - {id: "D4:13", speaker: Harriet, text: "Tails. Green it is. You may have a thin red stripe, somewhere I can't see it.", labels: [m26]}
    memories:
      - {id: m21, kind: personal_event, owner: Yusuf, text: "Yusuf found a crack in the gearbox casing.", evidence: ["D4:3"]}
      - {id: m22, kind: mutual_event, text: "Harriet and Yusuf give up their August cruise to Llangollen.", evidence: ["D4:4", "D4:5"]}
      - {id: m23, kind: personal_event, owner: Harriet, text: "Harriet must leave her flat by the end of October.", evidence: ["D4:7"]}
      - {id: m24, kind: shared_memory, text: "Harriet and Yusuf once moved her piano up the stairs to her flat.", evidence: ["D4:8", "D4:9"]}
      - {id: m25, kind: personal_event, owner: Harriet, text: "Harriet has laid the maple floor in the boat.", evidence: ["D4:10"]}
      - {id: m26, kind: mutual_event, text: "Harriet wins a coin toss to have the boat painted green.", evidence: ["D4:12", "D4:13"]}
  - date: "2024-09-14 14:20"
    summary: "The signwriter has misspelled the boat's name, and Yusuf has fitted the new gearbox. He has become head of science, and Harriet has been taking swimming lessons. They agree that she will live aboard and pay the mooring fees."
    utterances:
      - {id: "D5:1", speaker: Harriet, text: "Come round this side and read me what the signwriter's put. Slowly."}
      - {id: "D5:2", speaker: Yusuf, text: "Perpetual. With an L. Well, she's been Perpetua for fifty years, perhaps it was time somebody finished the word.", labels: [m1, m27], callbacks: ["D1:5"]}
      - {id: "D5:3", speaker: Harriet, text: "It describes the spending. He's offered to come back, or knock eighty pounds off."}
      - {id: "D5:4", speaker: Yusuf, text: "Take the eighty. I'll have no time to supervise him anyway. They've made me head of science, mostly because I was out of the room.", labels: [m28]}
      - {id: "D5:5", speaker: Harriet, text: "Congratulations, I think. Is there more money?"}
      - {id: "D5:6", speaker: Yusuf, text: "There's a lanyard. But the Devon gearbox is in, and we now have forwards and backwards. Why is your hair wet?", labels: [m21, m29], callbacks: ["D4:3"]}
      - {id: "D5:7", speaker: Harriet, text: "Saturday lessons at the leisure centre. It's me and five pensioners. I did a width this morning without touching the bottom.", labels: [m19, m30], callbacks: ["D3:13"]}
      - {id: "D5:8", speaker: Yusuf, text: "A width! That's most of a canal. Why the sudden ambition?"}
      - {id: "D5:9", speaker: Harriet, text: "Because I've looked at nine places to rent since I got my notice, and the best had a shower in the kitchen. I was wondering about living here.", labels: [m23], callbacks: ["D4:7"]}
      - {id: "D5:10", speaker: Yusuf, text: "On our boat? Among my spanners?"}
      - {id: "D5:11", speaker: Harriet, text: "You'd still own half. I'd pay all the mooring fees. Say no if it's no, I won't sulk.", labels: [m31]}
      - {id: "D5:12", speaker: Yusuf, text: "You sulked from Calais to Dijon when we drove to my cousin's wedding, and that was over a sandwich.", labels: [m32]}
      - {id: "D5:13", speaker: Harriet, text: "It was my sandwich, and you know it.", labels: [m32]}
      - {id: "D5:14", speaker: Yusuf, text: "It's yes, obviously. But I keep a key, and I get Sundays at the tiller.", labels: [m31]}
    memories:
      - {id: m27, kind: personal_event, owner: Harriet, text: "Harriet finds that the signwriter has painted the boat's name as Perpetual.", evidence: ["D5:1", "D5:2"]}
      - {id: m28, kind: persona, owner: Yusuf, text: "Yusuf is head of science at his school.", evidence: ["D5:4"]}
      - {id: m29, kind: personal_event, owner: Yusuf, text: "Yusuf has fitted the replacement gearbox.", evidence: ["D5:6"]}
      - {id: m30, kind: personal_event, owner: Harriet, text: "Harriet is taking swimming lessons on Saturdays.", evidence: ["D5:7"]}
      - {id: m31, kind: mutual_event, text: "Harriet and Yusuf agree that she will live on the boat.", evidence: ["D5:9", "D5:11", "D5:14"]}
      - {id: m32, kind: shared_memory, text: "Harriet and Yusuf once fell out over a sandwich while driving through France.", evidence: ["D5:12", "D5:13"]}
  - date: "2024-11-10 11:00"
    summary: "Harriet and Yusuf take the boat out for the first time, in fog. She moved aboard on 26 October and has given her piano to her niece. They clip a bridge, and agree to try for Wales at Easter."
    utterances:
      - {id: "D6:1", speaker: Yusuf, text: "Ropes in, flask full, and I can see almost as far as the front of the boat. Ideal conditions for a maiden voyage.", labels: [m33]}
      - {id: "D6:2", speaker: Harriet, text: "To the pub and back, two miles, no speeches. And go gently, I've only just unpacked my crockery.", labels: [m33]}
      - {id: "D6:3", speaker: Yusuf, text: "How is life afloat? You smell faintly of kippers."}
      - {id: "D6:4", speaker: Harriet, text: "That's the stove. Best money I ever spent. I moved in on the twenty-sixth of October and I haven't worn socks indoors since.", labels: [m17, m34], callbacks: ["D3:7"]}
      - {id: "D6:5", speaker: Yusuf, text: "And no regrets? Nothing you miss?"}
      - {id: "D6:6", speaker: Harriet, text: "The piano. It's gone to my niece in Derby, who's putting plants on it. Left a bit. Your other left.", labels: [m24, m35], callbacks: ["D4:8"]}
      - {id: "D6:7", speaker: Yusuf, text: "I am going left. She likes to think it over first. Is that a bridge or a very square cloud?"}
      - {id: "D6:8", speaker: Harriet, text: "It's a bridge, and there's something coming through it. Well, go on. Sound your ridiculous antique.", labels: [m11], callbacks: ["D2:9"]}
      - {id: "D6:9", speaker: Yusuf, text: "Did you hear that? Magnificent! Cows are standing up in the next county."}
      - {id: "D6:10", speaker: Harriet, text: "And while you were admiring it we've hit the bridge. That's a foot of my paint on there.", labels: [m36]}
      - {id: "D6:11", speaker: Yusuf, text: "We kissed it. It's like the dodgems at Goose Fair, the night we met. You rammed me and then complained about my driving.", labels: [m37]}
      - {id: "D6:12", speaker: Harriet, text: "I was right then as well. Give me the tiller, you pour the tea.", labels: [m37]}
      - {id: "D6:13", speaker: Yusuf, text: "You're annoyingly good at this. What do you say to trying for Wales again at Easter, aqueduct and all?", labels: [m8, m38], callbacks: ["D1:12", "D4:4"]}
      - {id: "D6:14", speaker: Harriet, text: "Easter, then. But I'm crossing it indoors with the curtains shut. I've never been able to stand heights.", labels: [m38, m39]}
    memories:
      - {id: m33, kind: mutual_event, text: "Harriet and Yusuf take the boat on its first trip.", evidence: ["D6:1", "D6:2"]}
      - {id: m34, kind: personal_event, owner: Harriet, text: "Harriet moved onto the boat on 26 October.", evidence: ["D6:4"]}
      - {id: m35, kind: personal_event, owner: Harriet, text: "Harriet gave her piano to her niece in Derby.", evidence: ["D6:6"]}
      - {id: m36, kind: personal_event, owner: Yusuf, text: "Yusuf steered the boat into a bridge.", evidence: ["D6:10", "D6:11"]}
      - {id: m37, kind: shared_memory, text: "Harriet and Yusuf met on the dodgems at Goose Fair.", evidence: ["D6:11", "D6:12"]}
      - {id: m38, kind: mutual_event, text: "Harriet and Yusuf agree to cruise to Wales at Easter.", evidence: ["D6:13", "D6:14"]}
      - {id: m39, kind: persona, owner: Harriet, text: "Harriet cannot stand heights.", evidence: ["D6:14"]}
questions:
  - {text: "What is Harriet's trade?", answer: "She is a joiner", category: single-hop, evidence: ["D1:3"]}
  - {text: "Where did the timber for the new flooring come from?", answer: "A school gym being demolished in Stone", category: single-hop, evidence: ["D2:6"]}
  - {text: "What does Yusuf call the stray that moved aboard?", answer: "Bilge", category: single-hop, evidence: ["D3:2"]}
  - {text: "How was the dispute over the boat's colour settled?", answer: "By a coin toss, which Harriet won", category: single-hop, evidence: ["D4:12", "D4:13"]}
  - {text: "Where did Harriet and Yusuf first run into each other?", answer: "On the dodgems at Goose Fair", category: single-hop, evidence: ["D6:11"]}
  - {text: "By how much did the hull repair exceed its estimate?", answer: "400 pounds", category: multi-hop, evidence: ["D2:3", "D3:4"]}
  - {text: "Who broke the spending agreement, and with what purchase?", answer: "Harriet, with a 300-pound stove", category: multi-hop, evidence: ["D2:14", "D3:7", "D3:8"]}
  - {text: "Which journey did the gearbox fault prevent, and when do they now mean to make it?", answer: "The August cruise to Llangollen, now planned for Easter", category: multi-hop, evidence: ["D1:12", "D4:3", "D4:4", "D6:13", "D6:14"]}
  - {text: "On what date did Yusuf first get the engine going?", answer: "Thursday 9 May 2024", category: temporal, evidence: ["D3:10"]}
  - {text: "How long had Harriet been living aboard at the time of the first outing?", answer: "Fifteen days", category: temporal, evidence: ["D6:1", "D6:4"]}
  - {text: "Which well-known structure does Harriet intend to cross with the curtains closed?", answer: "The Pontcysyllte Aqueduct", category: open-domain, evidence: ["D1:12", "D6:13", "D6:14"]}
  - {text: "Which animal is Harriet allergic to?", answer: null, category: adversarial, evidence: ["D3:2"]}
