id: grandson
speakers: [Lorna, Felix]
sessions:
  - date: "2024-01-21 15:00"
    summary: "Lorna makes her first video call, with the camera pointing at the ceiling. Felix has started work on tram timetables in Lisbon and rents a room from Dona Graça. They remember riding the buses together, and she promises to post him marmalade."
    utterances:
      - {id: "D1:1", speaker: Lorna, text: "Hello? Felix? This is your grandmother speaking. I have pressed the green one."}
      - {id: "D1:2", speaker: Felix, text: "Hi, Gran! I can hear you perfectly and I've got a lovely view of your ceiling. Tip the tablet towards you.", labels: [m1]}
      - {id: "D1:3", speaker: Lorna, text: "Like that? Good heavens, is that me in the corner? I was thirty years on a telephone switchboard and nobody ever had to look at me.", labels: [m1, m2]}
      - {id: "D1:4", speaker: Felix, text: "You look great. So, this is Lisbon. Well, this is a wardrobe, but Lisbon's behind it."}
      - {id: "D1:5", speaker: Lorna, text: "And what is it they have you doing? Your mother said computers, but she says that about everyone."}
      - {id: "D1:6", speaker: Felix, text: "I'm a junior analyst at a firm that plans tram timetables. It's a one-year contract. So far I've mainly learned where the coffee is.", labels: [m3]}
      - {id: "D1:7", speaker: Lorna, text: "You always liked a timetable. Remember when we rode the number 26 to the end of the line and back, all day, because you wouldn't get off?", labels: [m4]}
      - {id: "D1:8", speaker: Felix, text: "And you'd packed egg sandwiches, so we had the top deck to ourselves.", labels: [m4]}
      - {id: "D1:9", speaker: Lorna, text: "Is anybody feeding you out there?"}
      - {id: "D1:10", speaker: Felix, text: "I rent a room from a widow called Dona Graça. She has no English, so she just puts soup outside my door and knocks.", labels: [m5]}
      - {id: "D1:11", speaker: Lorna, text: "She sounds sensible. Get down, Provost. Sorry, the budgie has landed on your face.", labels: [m6]}
      - {id: "D1:12", speaker: Felix, text: "I've had worse welcomes. The only thing I can't find here is proper marmalade. Their marmelada turns out to be quince."}
      - {id: "D1:13", speaker: Lorna, text: "That's fraud. I make mine every January, and it's on the stove this week. I'll post you two jars.", labels: [m7, m8]}
    memories:
      - {id: m1, kind: mutual_event, text: "Felix helps Lorna aim the camera on her tablet.", evidence: ["D1:2", "D1:3"]}
      - {id: m2, kind: persona, owner: Lorna, text: "Lorna worked on a telephone switchboard for thirty years.", evidence: ["D1:3"]}
      - {id: m3, kind: persona, owner: Felix, text: "Felix is a junior analyst at a Lisbon firm that plans tram timetables.", evidence: ["D1:4", "D1:6"]}
      - {id: m4, kind: shared_memory, text: "Lorna and Felix once rode the number 26 bus all day.", evidence: ["D1:7", "D1:8"]}
      - {id: m5, kind: persona, owner: Felix, text: "Felix rents a room from a widow called Dona Graça.", evidence: ["D1:10"]}
      - {id: m6, kind: persona, owner: Lorna, text: "Lorna has a budgie called Provost.", evidence: ["D1:11"]}
      - {id: m7, kind: persona, owner: Lorna, text: "Lorna makes marmalade every January.", evidence: ["D1:13"]}
      - {id: m8, kind: mutual_event, text: "Lorna promises to post Felix two jars of marmalade.", evidence: ["D1:13"]}
  - date: "2024-02-25 15:10"
    summary: "Lorna finds the microphone button and says she has joined a tablet class at the library, where she sits beside Mr Abernethy. Felix is lonely and daunted by his manager, Rui. She tells him to join something, and says she will visit in May."
    utterances:
      - {id: "D2:1", speaker: Felix, text: "You're on mute, Gran. It looks like a very good story, though. Press the wee microphone with the line through it.", labels: [m9]}
      - {id: "D2:2", speaker: Lorna, text: "There. I shan't repeat it, it was mostly language. I've joined a tablet class at the library on Tuesdays, but we haven't reached microphones.", labels: [m9, m10]}
      - {id: "D2:3", speaker: Felix, text: "Look at you! Is it any good?"}
      - {id: "D2:4", speaker: Lorna, text: "The teacher is about twelve. I sit beside a Mr Abernethy, a retired dentist, who has taken four hundred photographs of his own chin.", labels: [m11]}
      - {id: "D2:5", speaker: Felix, text: "Everyone needs a subject. Oh, the marmalade came! One jar made it. The other arrived as a sort of sticky envelope.", labels: [m8, m12], callbacks: ["D1:13"]}
      - {id: "D2:6", speaker: Lorna, text: "I'll be having words with the post office. You look peaky. Is it the screen or is it you?"}
      - {id: "D2:7", speaker: Felix, text: "Bit of both. My manager, Rui, returns everything I write with one question mark on it. And I haven't really spoken to anyone since Friday.", labels: [m13]}
      - {id: "D2:8", speaker: Lorna, text: "Not even the lady who leaves you soup?", labels: [m5], callbacks: ["D1:10"]}
      - {id: "D2:9", speaker: Felix, text: "We nod. It's quite an advanced nod by now. Weekends are just long, that's all."}
      - {id: "D2:10", speaker: Lorna, text: "You were the same at Cub camp. I drove up to fetch you, we had chips in a lay-by, and then you asked to go back in.", labels: [m14]}
      - {id: "D2:11", speaker: Felix, text: "I remember. You never told Mum.", labels: [m14]}
      - {id: "D2:12", speaker: Lorna, text: "Nor will I. Join something, Felix. It doesn't matter what, so long as they notice when you're not there.", labels: [m15]}
      - {id: "D2:13", speaker: Felix, text: "I'll think about it. No, I will, don't do the eyebrows."}
      - {id: "D2:14", speaker: Lorna, text: "See that you do, for I'm coming out in May to inspect. I have never been on an aeroplane and it's time I saw what the fuss is.", labels: [m16]}
    memories:
      - {id: m9, kind: mutual_event, text: "Felix shows Lorna how to unmute herself.", evidence: ["D2:1", "D2:2"]}
      - {id: m10, kind: personal_event, owner: Lorna, text: "Lorna has joined a Tuesday tablet class at the library.", evidence: ["D2:2"]}
      - {id: m11, kind: personal_event, owner: Lorna, text: "Lorna sits beside a retired dentist, Mr Abernethy, in class.", evidence: ["D2:4"]}
      - {id: m12, kind: personal_event, owner: Felix, text: "Felix received only one jar of marmalade intact.", evidence: ["D2:5"]}
      - {id: m13, kind: persona, owner: Felix, text: "Felix has a manager called Rui.", evidence: ["D2:7"]}
      - {id: m14, kind: shared_memory, text: "Lorna and Felix once ate chips in a lay-by when he was homesick at Cub camp.", evidence: ["D2:10", "D2:11"]}
      - {id: m15, kind: mutual_event, text: "Lorna urges Felix to join a club.", evidence: ["D2:12"]}
      - {id: m16, kind: personal_event, owner: Lorna, text: "Lorna plans to visit Felix in May.", evidence: ["D2:14"]}
  - date: "2024-04-14 14:45"
    summary: "Lorna has broken her hip and cannot travel in May. Felix has joined a rowing club and made a friend, Inês. They remember his chickenpox and agree to do the crossword together every evening while she recovers."
    utterances:
      - {id: "D3:1", speaker: Lorna, text: "Now, don't make a face. Those are not my curtains because I am in the Royal Infirmary."}
      - {id: "D3:2", speaker: Felix, text: "Gran! What happened? Why did nobody ring me?"}
      - {id: "D3:3", speaker: Lorna, text: "I forbade it. I stepped off the back step on Wednesday with the washing and broke my hip. They've put in a new one. It's titanium.", labels: [m17]}
      - {id: "D3:4", speaker: Felix, text: "I can get a flight tonight. I mean it."}
      - {id: "D3:5", speaker: Lorna, text: "You'll do no such thing. But I'll not be coming in May, son. The surgeon laughed when I asked, which I thought unprofessional.", labels: [m16, m18], callbacks: ["D2:14"]}
      - {id: "D3:6", speaker: Felix, text: "The city isn't going anywhere. Who's looking after Provost?", labels: [m6], callbacks: ["D1:11"]}
      - {id: "D3:7", speaker: Lorna, text: "Sheila next door has him. She leaves the racing on, so goodness knows what he'll come home saying. Give me some news that isn't about bones.", labels: [m19]}
      - {id: "D3:8", speaker: Felix, text: "Well, you told me to find people who'd miss me if I didn't turn up, so I've joined a rowing club. They can't actually leave without me.", labels: [m15, m20], callbacks: ["D2:12"]}
      - {id: "D3:9", speaker: Lorna, text: "Rowing! With those arms? Are they nice?"}
      - {id: "D3:10", speaker: Felix, text: "Really nice. There's a vet called Inês who sits behind me and corrects my verbs and my elbows at the same time.", labels: [m21]}
      - {id: "D3:11", speaker: Lorna, text: "Is there, now. I shall say nothing. It's the evenings that drag in here, you know. Tea's at five and then that's your lot."}
      - {id: "D3:12", speaker: Felix, text: "When I had chickenpox you sat on my bed and we did the crossword every night. I mostly coloured in the squares.", labels: [m22]}
      - {id: "D3:13", speaker: Lorna, text: "You put bum for seven across.", labels: [m22]}
      - {id: "D3:14", speaker: Felix, text: "It fitted. Let's do it again, every evening at seven till you're up and about. You read the clues.", labels: [m23]}
    memories:
      - {id: m17, kind: personal_event, owner: Lorna, text: "Lorna broke her hip stepping off her back step.", evidence: ["D3:3"]}
      - {id: m18, kind: personal_event, owner: Lorna, text: "Lorna has called off her May visit.", evidence: ["D3:5"]}
      - {id: m19, kind: personal_event, owner: Lorna, text: "Lorna's neighbour Sheila is looking after her budgie.", evidence: ["D3:7"]}
      - {id: m20, kind: persona, owner: Felix, text: "Felix belongs to a rowing club.", evidence: ["D3:8"]}
      - {id: m21, kind: persona, owner: Felix, text: "Felix rows with a vet called Inês.", evidence: ["D3:10"]}
      - {id: m22, kind: shared_memory, text: "Lorna and Felix did crosswords together when he had chickenpox.", evidence: ["D3:12", "D3:13"]}
      - {id: m23, kind: mutual_event, text: "Felix proposes a crossword with Lorna every evening while she recovers.", evidence: ["D3:14"]}
  - date: "2024-06-16 16:20"
    summary: "Lorna appears with a beach background that she cannot remove. She is walking with one stick and has been having lunch with Mr Abernethy. Felix made an error in a timetable, which his manager took kindly, and he is moving to a flat in Almada."
    utterances:
      - {id: "D4:1", speaker: Felix, text: "Gran, why are you on a tropical beach? And why does your left ear keep disappearing?"}
      - {id: "D4:2", speaker: Lorna, text: "I pressed something on Thursday and I've been here ever since. I saw the doctor like this. Leave it, I've grown fond of the palm tree.", labels: [m24]}
      - {id: "D4:3", speaker: Felix, text: "It suits you. How's the hip?", labels: [m17], callbacks: ["D3:3"]}
      - {id: "D4:4", speaker: Lorna, text: "I'm down to one stick, and I can get as far as the postbox. You've a guilty look. What have you done?", labels: [m25]}
      - {id: "D4:5", speaker: Felix, text: "I left a tram out of a timetable. The first one of the morning. For three days there were bakers standing in the dark, because of me.", labels: [m3, m26], callbacks: ["D1:6"]}
      - {id: "D4:6", speaker: Lorna, text: "Oh dear. And did you get the question mark from that Rui?", labels: [m13], callbacks: ["D2:7"]}
      - {id: "D4:7", speaker: Felix, text: "That's the odd thing. I owned up, and he took me for lunch and told me he once lost an entire Sunday. He's been almost chatty since."}
      - {id: "D4:8", speaker: Lorna, text: "Owning up generally works. You came straight to me when your football went through my greenhouse, and we swept it up together before your grandad got home.", labels: [m27]}
      - {id: "D4:9", speaker: Felix, text: "And you blamed a pigeon. Oh, I'll have a new address from July. A flat share in Almada, over the river. I'll get the ferry to work.", labels: [m27, m28]}
      - {id: "D4:10", speaker: Lorna, text: "Spell it for me later. I can't be long, I'm being collected for a late lunch. Or an early tea. We haven't defined it."}
      - {id: "D4:11", speaker: Felix, text: "Collected by whom? Not the dentist with all the pictures of his chin?", labels: [m11, m30], callbacks: ["D2:4"]}
      - {id: "D4:12", speaker: Lorna, text: "His name is Hugh, he has a car, and it's only the garden centre. It has only been the garden centre five times.", labels: [m29]}
      - {id: "D4:13", speaker: Felix, text: "Five! Should I be asking about his intentions?", labels: [m30]}
      - {id: "D4:14", speaker: Lorna, text: "You may ask me how to hang up, and nothing else. No, don't tell me. It's the red one."}
    memories:
      - {id: m24, kind: personal_event, owner: Lorna, text: "Lorna has switched on a beach background by accident.", evidence: ["D4:1", "D4:2"]}
      - {id: m25, kind: personal_event, owner: Lorna, text: "Lorna is walking with one stick.", evidence: ["D4:4"]}
      - {id: m26, kind: personal_event, owner: Felix, text: "Felix left the first morning tram out of a timetable.", evidence: ["D4:5"]}
      - {id: m27, kind: shared_memory, text: "Lorna and Felix once swept up the glass after his football broke her greenhouse.", evidence: ["D4:8", "D4:9"]}
      - {id: m28, kind: personal_event, owner: Felix, text: "Felix is moving to a shared flat in Almada in July.", evidence: ["D4:9"]}
      - {id: m29, kind: personal_event, owner: Lorna, text: "Lorna has been going to the garden centre with Hugh Abernethy.", evidence: ["D4:11", "D4:12"]}
      - {id: m30, kind: mutual_event, text: "Felix teases Lorna about her new companion.", evidence: ["D4:11", "D4:13"]}
  - date: "2024-09-08 15:05"
    summary: "Lorna shares her screen to show that she has booked a flight for 17 October. Felix has been offered a permanent post and is unsure about staying abroad; his flat share fell through. She tells him about a chance in Canada that she turned down, and asks him not to come home for her sake."
    utterances:
      - {id: "D5:1", speaker: Lorna, text: "Sit still and don't touch anything. I am going to share my screen. There. What do you see?"}
      - {id: "D5:2", speaker: Felix, text: "Your shopping list, and behind it, hang on. Is that a flight booking? Did you do that yourself?"}
      - {id: "D5:3", speaker: Lorna, text: "Edinburgh to Lisbon, the seventeenth of October, window seat. Entirely myself. Now, will there be a bed for me in Almada?", labels: [m28, m31], callbacks: ["D4:9"]}
      - {id: "D5:4", speaker: Felix, text: "Ah, that fell through, the owner gave it to his nephew. I never left Dona Graça's. She's got a spare room, though, and she'd love you.", labels: [m5, m32], callbacks: ["D1:10", "D4:9"]}
      - {id: "D5:5", speaker: Lorna, text: "I'll bring her a tea towel. You're fiddling with your ear. Out with it."}
      - {id: "D5:6", speaker: Felix, text: "They've offered to make me permanent. I always said I'd do my one year and come home. I've got until the end of the month.", labels: [m3, m33], callbacks: ["D1:6"]}
      - {id: "D5:7", speaker: Lorna, text: "And what's on the side of coming home?"}
      - {id: "D5:8", speaker: Felix, text: "Rain. Decent crisps. You, mostly. I keep thinking about how far away I am if anything happens."}
      - {id: "D5:9", speaker: Lorna, text: "I'll tell you something. In 1966 I was offered a post in Toronto, and I stayed for my mother. She lived another thirty-one years and never once noticed.", labels: [m34]}
      - {id: "D5:10", speaker: Felix, text: "You've never told me that. Not even that night we were stuck on the Mull ferry and ran out of conversation.", labels: [m35]}
      - {id: "D5:11", speaker: Lorna, text: "We had the cards with us, there was no need. I've had a good life. But I do still look at the Canadian weather.", labels: [m34, m35]}
      - {id: "D5:12", speaker: Felix, text: "I don't know what to say."}
      - {id: "D5:13", speaker: Lorna, text: "Then say nothing and think. Come home if you want to, but you're not to do it on my account.", labels: [m36]}
    memories:
      - {id: m31, kind: personal_event, owner: Lorna, text: "Lorna has booked a flight to Lisbon for 17 October.", evidence: ["D5:3"]}
      - {id: m32, kind: personal_event, owner: Felix, text: "Felix's move to Almada fell through.", evidence: ["D5:4"]}
      - {id: m33, kind: personal_event, owner: Felix, text: "Felix has been offered a permanent job.", evidence: ["D5:6"]}
      - {id: m34, kind: persona, owner: Lorna, text: "Lorna turned down a post in Toronto in 1966 for her mother's sake.", evidence: ["D5:9"]}
      - {id: m35, kind: shared_memory, text: "Lorna and Felix were once stuck on the Mull ferry for a night.", evidence: ["D5:10", "D5:11"]}
      - {id: m36, kind: mutual_event, text: "Lorna tells Felix not to come home on her account.", evidence: ["D5:13"]}
  - date: "2024-11-03 17:30"
    summary: "Lorna is home from Lisbon, where she enjoyed the flight and a tram ride with Felix. He has signed the permanent contract and is going out with Inês. She now helps to teach at the library, and they plan to make marmalade together by video in January."
    utterances:
      - {id: "D6:1", speaker: Felix, text: "You left a cardigan here. And a glasses case, and about ninety teabags hidden in my sock drawer."}
      - {id: "D6:2", speaker: Lorna, text: "The teabags are deliberate. I've only just finished showing everyone my pictures. The one of us wedged on that yellow tram is much admired.", labels: [m37]}
      - {id: "D6:3", speaker: Felix, text: "You told the driver he was running four minutes late.", labels: [m37]}
      - {id: "D6:4", speaker: Lorna, text: "He thanked me. And do you know, for a woman who'd never left the ground, I took to it. I had a gin over the Bay of Biscay.", labels: [m38], callbacks: ["D2:14"]}
      - {id: "D6:5", speaker: Felix, text: "You'll be wanting a loyalty card, then, because the permanent contract's finally come back stamped. That's me official as of Friday.", labels: [m33, m39], callbacks: ["D5:6"]}
      - {id: "D6:6", speaker: Lorna, text: "Good. I'm very pleased, and I shall have a small cry later when it's convenient."}
      - {id: "D6:7", speaker: Felix, text: "I'll be back for Christmas. I might bring Inês, if that's all right. We're sort of going out. Well, not sort of.", labels: [m21, m40], callbacks: ["D3:10"]}
      - {id: "D6:8", speaker: Lorna, text: "I knew before you did. Does she eat sprouts?"}
      - {id: "D6:9", speaker: Felix, text: "She eats everything. What have you got on this week?"}
      - {id: "D6:10", speaker: Lorna, text: "I'm working, if you please. I've been asked to help the new beginners with their video calls. I have a badge that says Digital Champion.", labels: [m41]}
      - {id: "D6:11", speaker: Felix, text: "That's brilliant. What's your teaching method?"}
      - {id: "D6:12", speaker: Lorna, text: "I say it can't explode, and then I give them a biscuit."}
      - {id: "D6:13", speaker: Lorna, text: "Now, the oranges grow on the street where you are, so I'm posting no more marmalade. In January you'll prop me by the cooker and make your own.", labels: [m7, m8, m42], callbacks: ["D1:13"]}
      - {id: "D6:14", speaker: Felix, text: "Deal. I'll buy a big pan, and you can shout at me about the setting point.", labels: [m42]}
    memories:
      - {id: m37, kind: shared_memory, text: "Lorna and Felix rode a yellow tram together in Lisbon.", evidence: ["D6:2", "D6:3"]}
      - {id: m38, kind: personal_event, owner: Lorna, text: "Lorna enjoyed her first flight.", evidence: ["D6:4"]}
      - {id: m39, kind: persona, owner: Felix, text: "Felix has a permanent contract in Lisbon.", evidence: ["D6:5"]}
      - {id: m40, kind: persona, owner: Felix, text: "Felix is going out with Inês.", evidence: ["D6:7"]}
      - {id: m41, kind: persona, owner: Lorna, text: "Lorna helps beginners with video calls.", evidence: ["D6:10"]}
      - {id: m42, kind: mutual_event, text: "Lorna and Felix agree to make marmalade together by video in January.", evidence: ["D6:13", "D6:14"]}
questions:
  - {text: "What did Lorna do for a living?", answer: "She worked on a telephone switchboard", category: single-hop, evidence: ["D1:3"]}
  - {text: "What kind of pet does Lorna keep?", answer: "A budgie", category: single-hop, evidence: ["D1:11"]}
  - {text: "Which sport did Felix take up abroad?", answer: "Rowing", category: single-hop, evidence: ["D3:8"]}
  - {text: "What blunder did Felix make at work?", answer: "He left the first morning tram out of a timetable", category: single-hop, evidence: ["D4:5"]}
  - {text: "Why did Lorna not emigrate when she was young?", answer: "She stayed for her mother", category: single-hop, evidence: ["D5:9"]}
  - {text: "Where did Lorna get to know the man who drives her to the garden centre?", answer: "At the library's tablet class", category: multi-hop, evidence: ["D2:2", "D2:4", "D4:11", "D4:12"]}
  - {text: "What does Felix's girlfriend do for a living?", answer: "She is a vet", category: multi-hop, evidence: ["D3:10", "D6:7"]}
  - {text: "Where did Felix mean to move, and where did he end up living?", answer: "He meant to share a flat in Almada but stayed at Dona Graça's", category: multi-hop, evidence: ["D4:9", "D5:4"]}
  - {text: "On what date did Lorna have her fall?", answer: "Wednesday 10 April 2024", category: temporal, evidence: ["D3:3"]}
  - {text: "About how much later than first planned was Lorna's trip to Portugal?", answer: "About five months: October instead of May", category: temporal, evidence: ["D2:14", "D5:3"]}
  - {text: "In which part of the United Kingdom does Lorna most likely live?", answer: "Scotland", category: open-domain, evidence: ["D5:3", "D5:10"]}
  - {text: "Why is Felix walking with a stick?", answer: null, category: adversarial, evidence: ["D4:4"]}
