id: running
speakers: [Benedict, Akemi]
sessions:
  - date: "2025-01-12 20:30"
    summary: "Akemi persuades Benedict to enter the Harter Horseshoe, a fourteen-mile fell race on 21 June. He has a seven-week-old daughter, Nell, and still works at the insurer that Akemi left to make maps. They recall a charity relay and bet a breakfast on the result."
    utterances:
      - {id: "D1:1", speaker: Akemi, text: "Ben, are you awake? I have a bad idea and you're the first person I thought of."}
      - {id: "D1:2", speaker: Benedict, text: "I'm always awake. Nell is seven weeks old and only sleeps while I'm walking up and down the stairs.", labels: [m1]}
      - {id: "D1:3", speaker: Akemi, text: "Perfect, that's hill training. The Harter Horseshoe, 21 June. Fourteen miles, five thousand feet, and a pie at the end.", labels: [m2]}
      - {id: "D1:4", speaker: Benedict, text: "Akemi, I got out of breath today opening a packet of wipes."}
      - {id: "D1:5", speaker: Akemi, text: "You were the only decent runner in that whole office. Remember the charity relay? You handed me the baton dressed as a filing cabinet.", labels: [m3]}
      - {id: "D1:6", speaker: Benedict, text: "And we still beat Legal. I'm still there, you know. Same desk, pricing pet insurance. How's freedom?", labels: [m3, m4]}
      - {id: "D1:7", speaker: Akemi, text: "Irregular. I draw maps for walking guides now, freelance. Yesterday I spent five hours moving the word bog slightly to the left.", labels: [m5]}
      - {id: "D1:8", speaker: Benedict, text: "I'd kill for five hours with a bog. Do I need special kit? My trainers have been demoted to gardening."}
      - {id: "D1:9", speaker: Akemi, text: "Shoes with studs, a waterproof and a whistle. And nerve for the downhills, which I lack. I climb like a goat and descend like a wardrobe.", labels: [m6]}
      - {id: "D1:10", speaker: Benedict, text: "I've just asked Carys. She says please take him, he keeps describing the baby's naps in percentages."}
      - {id: "D1:11", speaker: Akemi, text: "Then I'm putting both names in. Slower one buys breakfast afterwards?", labels: [m2, m7]}
      - {id: "D1:12", speaker: Benedict, text: "Go on, then. I'll want black pudding, so start saving.", labels: [m2, m7]}
    memories:
      - {id: m1, kind: persona, owner: Benedict, text: "Benedict has a baby daughter called Nell.", evidence: ["D1:2"]}
      - {id: m2, kind: mutual_event, text: "Benedict and Akemi decide to enter the Harter Horseshoe on 21 June.", evidence: ["D1:3", "D1:11", "D1:12"]}
      - {id: m3, kind: shared_memory, text: "Benedict and Akemi once ran a charity relay together at work.", evidence: ["D1:5", "D1:6"]}
      - {id: m4, kind: persona, owner: Benedict, text: "Benedict prices pet insurance.", evidence: ["D1:6"]}
      - {id: m5, kind: persona, owner: Akemi, text: "Akemi is a freelance mapmaker for walking guides.", evidence: ["D1:7"]}
      - {id: m6, kind: persona, owner: Akemi, text: "Akemi is nervous of running downhill.", evidence: ["D1:9"]}
      - {id: m7, kind: mutual_event, text: "Benedict and Akemi agree that the slower of them will buy breakfast.", evidence: ["D1:11", "D1:12"]}
  - date: "2025-02-16 13:10"
    summary: "After a muddy training run, Benedict and Akemi compare notes. He has bought lime green shoes in a sale, and she swears by her father's recipe for salted plum rice balls. She has bid for a big atlas job, and they settle on Thursday dawn runs from the quarry."
    utterances:
      - {id: "D2:1", speaker: Benedict, text: "I'm home. I've been made to undress in the porch. There was mud inside my wallet."}
      - {id: "D2:2", speaker: Akemi, text: "That was a gentle one! Six miles. I thought the new shoes did well, considering they can be seen from space."}
      - {id: "D2:3", speaker: Benedict, text: "Lime green was the only colour in the sale. Half a size too small, but forty pounds off. What was that thing you fed me at the top?", labels: [m8]}
      - {id: "D2:4", speaker: Akemi, text: "A rice ball with a salted plum in it. My dad's recipe. I take them on every long run, gels make me gag.", labels: [m9]}
      - {id: "D2:5", speaker: Benedict, text: "It was like being slapped by the sea. I want another. You weren't joking about the wardrobe, by the way. I've seen piano movers come down faster.", labels: [m6], callbacks: ["D1:9"]}
      - {id: "D2:6", speaker: Akemi, text: "I was choosing my footing. Individually. Did you get in trouble for being late?"}
      - {id: "D2:7", speaker: Benedict, text: "No, Nell had slept the entire time. Three hours, for her mother. I'm trying not to take it personally.", labels: [m1], callbacks: ["D1:2"]}
      - {id: "D2:8", speaker: Akemi, text: "She's worked out who the management is."}
      - {id: "D2:9", speaker: Benedict, text: "Evidently. And how's the cartography? Still nudging swamps about?", labels: [m5], callbacks: ["D1:7"]}
      - {id: "D2:10", speaker: Akemi, text: "I've bid for a whole atlas of Scottish islands, actually. It'd be a year's income. I'm refreshing my inbox like a lab rat.", labels: [m10]}
      - {id: "D2:11", speaker: Benedict, text: "You'll be fine. You got us out of that team-building maze in Harrogate in six minutes, and the facilitator had nothing planned for the afternoon.", labels: [m11]}
      - {id: "D2:12", speaker: Akemi, text: "We went through a hedge, Ben. Can you do a regular weekday? Thursdays at six, from the quarry car park?", labels: [m11, m12]}
      - {id: "D2:13", speaker: Benedict, text: "Six in the morning is practically my lunchtime. Thursdays it is.", labels: [m12]}
    memories:
      - {id: m8, kind: personal_event, owner: Benedict, text: "Benedict bought lime green running shoes half a size too small.", evidence: ["D2:3"]}
      - {id: m9, kind: persona, owner: Akemi, text: "Akemi takes salted plum rice balls on long runs.", evidence: ["D2:4"]}
      - {id: m10, kind: personal_event, owner: Akemi, text: "Akemi has bid to make an atlas of Scottish islands.", evidence: ["D2:10"]}
      - {id: m11, kind: shared_memory, text: "Benedict and Akemi once escaped a team-building maze in Harrogate through a hedge.", evidence: ["D2:11", "D2:12"]}
      - {id: m12, kind: mutual_event, text: "Benedict and Akemi agree to run on Thursdays at six from the quarry car park.", evidence: ["D2:12", "D2:13"]}
  - date: "2025-03-27 21:15"
    summary: "Benedict apologises for sleeping through their morning run and admits that he is struggling. Akemi did not win the atlas and has taken shifts in a climbing shop. She offers to babysit on Saturday, and they move their runs to the evening."
    utterances:
      - {id: "D3:1", speaker: Benedict, text: "I owe you an apology, and I've been too embarrassed to send it all day."}
      - {id: "D3:2", speaker: Akemi, text: "I stood at that quarry for twenty-five minutes in the dark. A man asked if I was there about the van.", labels: [m12], callbacks: ["D2:12"]}
      - {id: "D3:3", speaker: Benedict, text: "I got as far as the car. I woke up at half seven on my own drive with one shoe on.", labels: [m13]}
      - {id: "D3:4", speaker: Benedict, text: "Honestly, I'm not doing brilliantly. I cried at a yoghurt advert. Everyone asks how the baby is and I say great, and she is great.", labels: [m14]}
      - {id: "D3:5", speaker: Akemi, text: "All right, I've stopped being cross. Have you said any of this to Carys?", callbacks: ["D1:10"]}
      - {id: "D3:6", speaker: Benedict, text: "She's more tired than I am. It feels like complaining about a puddle to someone in the sea."}
      - {id: "D3:7", speaker: Akemi, text: "Tell her anyway, and maybe the doctor. You sat on the fire escape with me for two hours when my mum was ill. You didn't call that a puddle.", labels: [m15]}
      - {id: "D3:8", speaker: Benedict, text: "We got locked out, to be fair. But yes. I will. Can we do you now? Any word on the atlas?", labels: [m10, m15], callbacks: ["D2:10"]}
      - {id: "D3:9", speaker: Akemi, text: "It went to an agency. So I'm doing three days a week in a climbing shop, selling Himalayan jackets to people with spaniels.", labels: [m16, m17]}
      - {id: "D3:10", speaker: Benedict, text: "That's their loss. I hope they put Skye in upside down."}
      - {id: "D3:11", speaker: Akemi, text: "Thank you, that's the level of maturity I needed. Shall we run in the evenings instead? Mornings are clearly a hazard.", labels: [m18]}
      - {id: "D3:12", speaker: Benedict, text: "Evenings, please. After bath time I'm briefly a person.", labels: [m18]}
      - {id: "D3:13", speaker: Akemi, text: "And I'm babysitting on Saturday from two till six. You're both to go to sleep. Leave instructions, I've only ever looked after a tortoise.", labels: [m19]}
    memories:
      - {id: m13, kind: personal_event, owner: Benedict, text: "Benedict fell asleep in his car and missed a training run.", evidence: ["D3:3"]}
      - {id: m14, kind: personal_event, owner: Benedict, text: "Benedict is struggling with exhaustion and low mood.", evidence: ["D3:4"]}
      - {id: m15, kind: shared_memory, text: "Benedict once sat with Akemi on a fire escape when her mother was ill.", evidence: ["D3:7", "D3:8"]}
      - {id: m16, kind: personal_event, owner: Akemi, text: "Akemi did not win the atlas contract.", evidence: ["D3:9"]}
      - {id: m17, kind: persona, owner: Akemi, text: "Akemi works three days a week in a climbing shop.", evidence: ["D3:9"]}
      - {id: m18, kind: mutual_event, text: "Benedict and Akemi move their runs to the evening.", evidence: ["D3:11", "D3:12"]}
      - {id: m19, kind: mutual_event, text: "Akemi offers to babysit for Benedict on Saturday.", evidence: ["D3:13"]}
  - date: "2025-05-11 18:45"
    summary: "Akemi has sprained her ankle and must rest for four weeks. Benedict has seen his doctor, feels better and is going down to four days a week at work. He has lost two toenails and cannot use a compass, so she offers to teach him navigation."
    utterances:
      - {id: "D4:1", speaker: Akemi, text: "Guess which of my ankles is the size of a grapefruit. You have two tries."}
      - {id: "D4:2", speaker: Benedict, text: "Oh no. Where? Were you on your own?"}
      - {id: "D4:3", speaker: Akemi, text: "The left, and outside the bakery. Hundreds of miles of rocks, and I'm felled by a kerb. Bad sprain, no running for four weeks.", labels: [m20]}
      - {id: "D4:4", speaker: Benedict, text: "That leaves you about a fortnight before the Horseshoe. Is that enough? We could pull out, I wouldn't mind.", labels: [m2], callbacks: ["D1:3"]}
      - {id: "D4:5", speaker: Akemi, text: "You would, and so would I. The physio says maybe, in the voice people use about ponies. How was your long run?"}
      - {id: "D4:6", speaker: Benedict, text: "Twelve miles, and I enjoyed nine. I did see the doctor, like you said. There's a dads' group, and I'm dropping to four days a week. It's helping.", labels: [m14, m21, m22], callbacks: ["D3:4", "D3:7"]}
      - {id: "D4:7", speaker: Akemi, text: "I'm really glad, Ben. You sound more like yourself. Slightly smug, faintly worried."}
      - {id: "D4:8", speaker: Benedict, text: "The worry is because two of my toenails came off in the bath.", labels: [m23]}
      - {id: "D4:9", speaker: Akemi, text: "Could that be connected with buying lime green shoes too small because they were cheap?", labels: [m8], callbacks: ["D2:3"]}
      - {id: "D4:10", speaker: Benedict, text: "That works out at twenty pounds a nail. I also came down into the wrong valley. I've never been able to use a compass, I just hold it and look grave.", labels: [m24]}
      - {id: "D4:11", speaker: Akemi, text: "This from the man who drove us to Newcastle-under-Lyme for a client meeting in Newcastle upon Tyne.", labels: [m25]}
      - {id: "D4:12", speaker: Benedict, text: "You were asleep in the passenger seat, which I took for agreement.", labels: [m25]}
      - {id: "D4:13", speaker: Akemi, text: "Come round on Wednesday. I'm stuck on the sofa anyway, so I'll teach you bearings. Bring frozen peas, mine have gone warm.", labels: [m26]}
    memories:
      - {id: m20, kind: personal_event, owner: Akemi, text: "Akemi has sprained her left ankle on a kerb.", evidence: ["D4:3"]}
      - {id: m21, kind: personal_event, owner: Benedict, text: "Benedict is feeling better after seeing his doctor.", evidence: ["D4:6"]}
      - {id: m22, kind: personal_event, owner: Benedict, text: "Benedict is cutting his work to four days a week.", evidence: ["D4:6"]}
      - {id: m23, kind: personal_event, owner: Benedict, text: "Benedict has lost two toenails.", evidence: ["D4:8"]}
      - {id: m24, kind: persona, owner: Benedict, text: "Benedict cannot use a compass.", evidence: ["D4:10"]}
      - {id: m25, kind: shared_memory, text: "Benedict once drove himself and Akemi to the wrong Newcastle for a meeting.", evidence: ["D4:11", "D4:12"]}
      - {id: m26, kind: mutual_event, text: "Akemi offers to teach Benedict to take bearings.", evidence: ["D4:13"]}
  - date: "2025-06-22 10:20"
    summary: "On the morning after the race, Benedict and Akemi go over how it went. He finished in four hours and twelve minutes and led others off the top in mist, while she retired at the second checkpoint. They disagree about who owes breakfast, and she mentions an autumn race."
    utterances:
      - {id: "D5:1", speaker: Benedict, text: "I have just come downstairs backwards on my hands and knees. Is that normal, or should I ring someone?"}
      - {id: "D5:2", speaker: Akemi, text: "Traditional. The results are up. Four hours twelve, a hundred and ninth out of a hundred and forty. You're a fell runner.", labels: [m27]}
      - {id: "D5:3", speaker: Benedict, text: "I keep looking at it. I'm sorry you're not on there, though. I didn't get to ask properly, with all the noise in that tent."}
      - {id: "D5:4", speaker: Akemi, text: "The ankle started wobbling on the scree, so I stopped at checkpoint two. Right decision. I hated it, and I was quite rude to a sheep.", labels: [m20, m28], callbacks: ["D4:3"]}
      - {id: "D5:5", speaker: Benedict, text: "You still hobbled round to the finish. I could hear you from the last wall, and then we both sat in the beck with our pies.", labels: [m29]}
      - {id: "D5:6", speaker: Akemi, text: "Best part of the day. What happened on the top? It was solid mist from below.", labels: [m29]}
      - {id: "D5:7", speaker: Benedict, text: "Couldn't see my own knees. So I took a bearing, exactly as taught on your sofa, and five people followed me. To the correct valley!", labels: [m26, m30], callbacks: ["D4:10", "D4:13"]}
      - {id: "D5:8", speaker: Akemi, text: "I have never been prouder of anything. Did they know who they were following?"}
      - {id: "D5:9", speaker: Benedict, text: "I thought it kinder not to say. Now, delicate question. Who pays for the fry-up, if one of us has no finishing time?", labels: [m7], callbacks: ["D1:11"]}
      - {id: "D5:10", speaker: Akemi, text: "I was six minutes ahead when I stopped, so on the available data, you.", labels: [m31]}
      - {id: "D5:11", speaker: Benedict, text: "That's an outrageous extrapolation. I'd be sacked for that.", labels: [m31]}
      - {id: "D5:12", speaker: Akemi, text: "Then we hold it over. There's a short one in October, Crow Pike, only five miles. I'm merely mentioning it.", labels: [m32]}
      - {id: "D5:13", speaker: Benedict, text: "Don't talk to me about it until I can sit down without using my arms. What date in October?"}
    memories:
      - {id: m27, kind: personal_event, owner: Benedict, text: "Benedict finished the race in four hours and twelve minutes.", evidence: ["D5:2"]}
      - {id: m28, kind: personal_event, owner: Akemi, text: "Akemi retired from the race at the second checkpoint.", evidence: ["D5:4"]}
      - {id: m29, kind: shared_memory, text: "Benedict and Akemi ate pies in a beck after the race.", evidence: ["D5:5", "D5:6"]}
      - {id: m30, kind: personal_event, owner: Benedict, text: "Benedict led five runners off the top in mist.", evidence: ["D5:7"]}
      - {id: m31, kind: mutual_event, text: "Benedict and Akemi dispute who owes the breakfast.", evidence: ["D5:9", "D5:10", "D5:11"]}
      - {id: m32, kind: personal_event, owner: Akemi, text: "Akemi is considering the five-mile Crow Pike race in October.", evidence: ["D5:12"]}
  - date: "2025-09-07 19:50"
    summary: "Akemi has a full-time job with the national park and is leaving the shop. Benedict's daughter has started standing up and has had a lick of a salted plum. They agree to enter Crow Pike, provided that his mother can babysit, and he offers to coach her."
    utterances:
      - {id: "D6:1", speaker: Akemi, text: "Do you own a printer that works? I need to sign something and mine only does magenta."}
      - {id: "D6:2", speaker: Benedict, text: "I have one that works if you stand near it. What are you signing?"}
      - {id: "D6:3", speaker: Akemi, text: "A contract. Mapping officer for the national park, full time, from the first of October. There's a pension and a fleece with a badge.", labels: [m33]}
      - {id: "D6:4", speaker: Benedict, text: "Akemi! That's the one job you were actually designed for. So no more selling expedition gear to dog walkers?", labels: [m17], callbacks: ["D3:9"]}
      - {id: "D6:5", speaker: Akemi, text: "Last shift is Saturday. I'll miss the discount. I'm a bit scared of having colleagues again, I've started talking to the kettle.", labels: [m34]}
      - {id: "D6:6", speaker: Benedict, text: "You were a fine colleague. We kept that secret toaster in the stationery cupboard for three years and you never cracked under questioning.", labels: [m35]}
      - {id: "D6:7", speaker: Akemi, text: "They never found the jam, either. What's all that crashing at your end?", labels: [m35]}
      - {id: "D6:8", speaker: Benedict, text: "Nell's learned to pull herself upright, and she's going along the shelf reviewing the books. Nothing below knee height is safe.", labels: [m1, m36], callbacks: ["D1:2"]}
      - {id: "D6:9", speaker: Akemi, text: "Already? I turn my back for one summer."}
      - {id: "D6:10", speaker: Benedict, text: "She also grabbed one of your salted plum things off my plate. I got it back after one lick. She shuddered all over and reached for it again.", labels: [m9], callbacks: ["D2:4"]}
      - {id: "D6:11", speaker: Akemi, text: "A child of taste. Entries for Crow Pike close tonight, by the way. Are you in or not?", labels: [m32], callbacks: ["D5:12"]}
      - {id: "D6:12", speaker: Benedict, text: "In, provided my mother can babysit. She's checking whether it clashes with her bell-ringing, and I don't fancy my chances.", labels: [m37]}
      - {id: "D6:13", speaker: Akemi, text: "I'll enter us both and hope. Any chance of some coaching first? I want to actually beat you.", labels: [m38]}
      - {id: "D6:14", speaker: Benedict, text: "Next Sunday, on the steep grass behind the reservoir. My technique is mostly falling and changing my mind. Wear something you don't love.", labels: [m39]}
    memories:
      - {id: m33, kind: personal_event, owner: Akemi, text: "Akemi starts as mapping officer for the national park on 1 October.", evidence: ["D6:3"]}
      - {id: m34, kind: personal_event, owner: Akemi, text: "Akemi is leaving the climbing shop.", evidence: ["D6:5"]}
      - {id: m35, kind: shared_memory, text: "Benedict and Akemi kept a secret toaster at the office for three years.", evidence: ["D6:6", "D6:7"]}
      - {id: m36, kind: personal_event, owner: Benedict, text: "Benedict's daughter has learned to pull herself upright.", evidence: ["D6:8"]}
      - {id: m37, kind: personal_event, owner: Benedict, text: "Benedict needs his mother to babysit during the next race.", evidence: ["D6:12"]}
      - {id: m38, kind: mutual_event, text: "Benedict and Akemi agree to enter Crow Pike.", evidence: ["D6:11", "D6:12", "D6:13"]}
      - {id: m39, kind: mutual_event, text: "Benedict offers to coach Akemi before the race.", evidence: ["D6:13", "D6:14"]}
questions:
  - {text: "What was Benedict's costume in the charity relay?", answer: "A filing cabinet", category: single-hop, evidence: ["D1:5"]}
  - {text: "What does Akemi eat in place of energy gels?", answer: "Rice balls with salted plum", category: single-hop, evidence: ["D2:4"]}
  - {text: "Why did Benedict fail to turn up for a morning run?", answer: "He fell asleep in his car on his own drive", category: single-hop, evidence: ["D3:3"]}
  - {text: "How did Akemi injure herself?", answer: "She sprained her left ankle on a kerb outside the bakery", category: single-hop, evidence: ["D4:3"]}
  - {text: "What did the pair hide at their old workplace?", answer: "A toaster (and jam)", category: single-hop, evidence: ["D6:6", "D6:7"]}
  - {text: "Which kinds of paid work does Akemi do or take on during the year?", answer: "Freelance mapmaking, a job in a climbing shop, and mapping officer for the national park", category: multi-hop, evidence: ["D1:7", "D3:9", "D6:3"]}
  - {text: "How did Akemi's time laid up end up helping Benedict in the race?", answer: "She taught him bearings, which he used to get off the top in mist", category: multi-hop, evidence: ["D4:13", "D5:7"]}
  - {text: "What did Benedict's bargain footwear probably cost him?", answer: "Two toenails", category: multi-hop, evidence: ["D2:3", "D4:8", "D4:9"]}
  - {text: "In which month was Benedict's daughter born?", answer: "November 2024", category: temporal, evidence: ["D1:2"]}
  - {text: "About how long before the Harter Horseshoe did Akemi report her injury?", answer: "About six weeks", category: temporal, evidence: ["D1:3", "D4:3"]}
  - {text: "What is the Japanese name for the snack that Akemi takes on long runs?", answer: "Onigiri (with umeboshi)", category: open-domain, evidence: ["D2:4"]}
  - {text: "What was Akemi's finishing time in the Harter Horseshoe?", answer: null, category: adversarial, evidence: ["D5:2"]}
