id: allotment
speakers: [Nadia, Gordon]
sessions:
  - date: "2024-03-02 10:15"
    summary: "Nadia, a newcomer on plot fourteen, meets her neighbour Gordon, a retired signalman forty years her senior. He lends her a fork and warns her about the June inspection. They realise that they once pushed a stranded bus together."
    utterances:
      - {id: "D1:1", speaker: Gordon, text: "You'll not get far with that. It's a trowel for window boxes."}
      - {id: "D1:2", speaker: Nadia, text: "It said heavy duty on the label. I'm Nadia, I've just been given plot fourteen. Or sentenced to it.", labels: [m1]}
      - {id: "D1:3", speaker: Gordon, text: "Gordon. I was a railway signalman until they replaced me with a computer, so I'm well qualified to stand here watching nothing move.", labels: [m2]}
      - {id: "D1:4", speaker: Nadia, text: "I test software for an insurance firm. I'm twenty-nine and this is the first time I've been outdoors on purpose since October.", labels: [m3]}
      - {id: "D1:5", speaker: Gordon, text: "Forty years behind me, then, and already stooping. What are you hoping to grow?"}
      - {id: "D1:6", speaker: Nadia, text: "Okra. My grandmother had it all round her yard in Alexandria, and the stuff in the shops here tastes like a wet envelope.", labels: [m4]}
      - {id: "D1:7", speaker: Gordon, text: "In Lancashire. Well, it's good to have a grief to look forward to."}
      - {id: "D1:8", speaker: Nadia, text: "Hang on, I know that hat. Didn't we push the number nine bus out of the snow on Chapel Brow, two winters ago?", labels: [m5]}
      - {id: "D1:9", speaker: Gordon, text: "We did. You lost a shoe and the driver went off without either of us. I wrote a letter.", labels: [m5]}
      - {id: "D1:10", speaker: Nadia, text: "Did they answer? Never mind, I can see from your face. Anything I should know about this place?"}
      - {id: "D1:11", speaker: Gordon, text: "Mrs Pickering inspects in June. She brings a tape measure, and if less than three quarters is cultivated, you're out.", labels: [m6]}
      - {id: "D1:12", speaker: Nadia, text: "At this rate I'll have cultivated an area the size of a bath mat."}
      - {id: "D1:13", speaker: Gordon, text: "Here, borrow this fork. It was my father's, ash handle. Dig with it, don't lever with it.", labels: [m7]}
    memories:
      - {id: m1, kind: personal_event, owner: Nadia, text: "Nadia has just been given plot fourteen.", evidence: ["D1:2"]}
      - {id: m2, kind: persona, owner: Gordon, text: "Gordon is a retired railway signalman.", evidence: ["D1:3"]}
      - {id: m3, kind: persona, owner: Nadia, text: "Nadia tests software for an insurance firm.", evidence: ["D1:4"]}
      - {id: m4, kind: persona, owner: Nadia, text: "Nadia wants to grow okra as her grandmother did in Alexandria.", evidence: ["D1:6"]}
      - {id: m5, kind: shared_memory, text: "Nadia and Gordon once pushed a bus out of the snow on Chapel Brow.", evidence: ["D1:8", "D1:9"]}
      - {id: m6, kind: personal_event, owner: Nadia, text: "Nadia's plot faces an inspection by Mrs Pickering in June.", evidence: ["D1:11"]}
      - {id: m7, kind: mutual_event, text: "Gordon lends Nadia his father's fork.", evidence: ["D1:13"]}
  - date: "2024-03-30 16:40"
    summary: "Nadia and Gordon shelter from hail in his shed and recall chasing a runaway greenhouse. He is growing leeks to beat Desmond at the September show and is waiting for a knee operation. She has sown okra indoors, and they bet a jar of piccalilli on it."
    utterances:
      - {id: "D2:1", speaker: Nadia, text: "Is there room in that shed for one more? The hail is going down my neck."}
      - {id: "D2:2", speaker: Gordon, text: "Mind the paraffin. And don't sit on the sack, that's Beeching. He's a stray. I named him that because he closes down anything I start.", labels: [m8]}
      - {id: "D2:3", speaker: Nadia, text: "He's enormous. He's looking at me as if I owe him rent. What's in all the drainpipes?"}
      - {id: "D2:4", speaker: Gordon, text: "Leeks, for the show in September. I have come second to Desmond Platt six years running, and I'm not bitter, I merely keep records.", labels: [m9]}
      - {id: "D2:5", speaker: Nadia, text: "My okra's come up, since you didn't ask. Eleven seedlings on the bathroom windowsill. I have to shower very carefully.", labels: [m4, m10], callbacks: ["D1:6"]}
      - {id: "D2:6", speaker: Gordon, text: "A jar of my piccalilli says you don't pick a single pod before October.", labels: [m11]}
      - {id: "D2:7", speaker: Nadia, text: "Done. If I lose, I'll creosote this shed. God, listen to that wind. It's like the other Sunday, when we chased that plastic greenhouse across the car park.", labels: [m11, m12]}
      - {id: "D2:8", speaker: Gordon, text: "You chased it. I directed, and opened the gate at the wrong moment.", labels: [m12]}
      - {id: "D2:9", speaker: Nadia, text: "You were limping a bit just now, or is that just how you express yourself?"}
      - {id: "D2:10", speaker: Gordon, text: "Left knee. They're giving me a new one on the ninth of May. I'm told it will outlast me, which they seemed to think was a selling point.", labels: [m13]}
      - {id: "D2:11", speaker: Nadia, text: "Thirty years of hauling levers so the trains didn't hit each other, or however long it was. You should invoice the railway.", labels: [m2], callbacks: ["D1:3"]}
      - {id: "D2:12", speaker: Gordon, text: "They'd pay me in vouchers. Tea? There's one cup, but I can rinse the thing I measure feed with."}
      - {id: "D2:13", speaker: Nadia, text: "I'll take the cup, thanks. I think it's easing off."}
      - {id: "D2:14", speaker: Gordon, text: "That's what it wants you to think."}
    memories:
      - {id: m8, kind: persona, owner: Gordon, text: "Gordon has a stray cat called Beeching in his shed.", evidence: ["D2:2"]}
      - {id: m9, kind: persona, owner: Gordon, text: "Gordon's leeks have come second to Desmond Platt's for six years running.", evidence: ["D2:4"]}
      - {id: m10, kind: personal_event, owner: Nadia, text: "Nadia has eleven okra seedlings on her bathroom windowsill.", evidence: ["D2:5"]}
      - {id: m11, kind: mutual_event, text: "Gordon bets Nadia a jar of piccalilli that she will pick no okra before October.", evidence: ["D2:6", "D2:7"]}
      - {id: m12, kind: shared_memory, text: "Nadia and Gordon chased a plastic greenhouse across the car park.", evidence: ["D2:7", "D2:8"]}
      - {id: m13, kind: personal_event, owner: Gordon, text: "Gordon's knee replacement is booked for 9 May.", evidence: ["D2:10"]}
  - date: "2024-05-04 09:05"
    summary: "Nadia has been made redundant and has broken Gordon's fork, which he takes calmly. His operation has been put back to July. He talks about his late wife Maureen's dahlias and gives Nadia a tuber."
    utterances:
      - {id: "D3:1", speaker: Gordon, text: "That's four mornings this week you've been here before me. People will think you're keen."}
      - {id: "D3:2", speaker: Nadia, text: "I've been made redundant. They did the whole team on one video call, and the man was on mute for the first half.", labels: [m14]}
      - {id: "D3:3", speaker: Gordon, text: "Ah. I'm sorry. Are you all right for money?"}
      - {id: "D3:4", speaker: Nadia, text: "Until about August, if I develop a taste for radishes. Can we not talk about it? I've got something worse to tell you."}
      - {id: "D3:5", speaker: Nadia, text: "I broke your father's fork. There was a root, and I levered. I heard your voice telling me not to and I levered anyway.", labels: [m7, m15], callbacks: ["D1:13"]}
      - {id: "D3:6", speaker: Gordon, text: "That's its fourth handle. He broke two himself, one of them on a rat. Leave it by the water butt."}
      - {id: "D3:7", speaker: Nadia, text: "I've been feeling sick about it for two days! At least let me drive you in on the ninth, for the knee.", labels: [m13], callbacks: ["D2:10"]}
      - {id: "D3:8", speaker: Gordon, text: "You'd be early. They've put it back to the sixteenth of July. The surgeon has apparently discovered some other people.", labels: [m16]}
      - {id: "D3:9", speaker: Nadia, text: "That's rubbish, I'm sorry. What are those things in the crate? They look like a bag of old fingers."}
      - {id: "D3:10", speaker: Gordon, text: "Dahlias. They were my wife's. Maureen's been gone five years, and I can't abide the things, all earwigs and showing off. I plant them every May.", labels: [m17]}
      - {id: "D3:11", speaker: Nadia, text: "Naturally. Which end goes up?"}
      - {id: "D3:12", speaker: Gordon, text: "The end with the stalk. Wait until the frosts are done, and keep the slugs off by whatever means your conscience allows."}
      - {id: "D3:13", speaker: Nadia, text: "You say that as though I've got one of my own."}
      - {id: "D3:14", speaker: Gordon, text: "You have now. Take that one, it comes up orange. Put it by the path where I can disapprove of it.", labels: [m18]}
    memories:
      - {id: m14, kind: personal_event, owner: Nadia, text: "Nadia has been made redundant.", evidence: ["D3:2"]}
      - {id: m15, kind: personal_event, owner: Nadia, text: "Nadia broke the fork that Gordon lent her.", evidence: ["D3:5"]}
      - {id: m16, kind: personal_event, owner: Gordon, text: "Gordon's operation has been postponed to 16 July.", evidence: ["D3:8"]}
      - {id: m17, kind: persona, owner: Gordon, text: "Gordon plants his late wife Maureen's dahlias every May.", evidence: ["D3:10"]}
      - {id: m18, kind: mutual_event, text: "Gordon gives Nadia an orange dahlia to plant by the path.", evidence: ["D3:14"]}
  - date: "2024-06-22 18:30"
    summary: "Nadia has narrowly passed the plot inspection, but slugs have left her only two okra plants. She has an interview in Glasgow. Gordon will recover at his daughter's in Hexham, and Nadia agrees to look after his plot and cat."
    utterances:
      - {id: "D4:1", speaker: Nadia, text: "Evening. I've brought chips, and I've already had the good ones."}
      - {id: "D4:2", speaker: Gordon, text: "I saw Mrs Pickering at your end with the tape measure. Is this a celebration or a wake?", labels: [m6], callbacks: ["D1:11"]}
      - {id: "D4:3", speaker: Nadia, text: "Passed, with seventy-six per cent. I told her the nettles were a crop. She asked what for and I said soup, and now she wants the recipe.", labels: [m19]}
      - {id: "D4:4", speaker: Gordon, text: "I'd like to think it was our night shifting that ton of manure by bicycle lamp that swung it.", labels: [m20]}
      - {id: "D4:5", speaker: Nadia, text: "I had to throw those trainers away. You sang hymns from the ninth barrow onwards.", labels: [m20]}
      - {id: "D4:6", speaker: Gordon, text: "It was that or breathe in. Is there any vinegar?"}
      - {id: "D4:7", speaker: Nadia, text: "In the bag. Bad news from the okra, though. Of the eleven, slugs have had nine. The survivors are living under lemonade bottles.", labels: [m10, m21], callbacks: ["D2:5"]}
      - {id: "D4:8", speaker: Gordon, text: "I shall try not to look pleased. What's the smart jacket in aid of?"}
      - {id: "D4:9", speaker: Nadia, text: "Seeing if it still fits. I've got an interview on Thursday with a bank in Glasgow. I'd have to move, if I got it.", labels: [m22]}
      - {id: "D4:10", speaker: Gordon, text: "Glasgow. Well. They've a very fine station."}
      - {id: "D4:11", speaker: Nadia, text: "That's it? That's the careers advice?"}
      - {id: "D4:12", speaker: Gordon, text: "It's all I know about the place. I'll be away myself after the operation. My daughter Alison is having me in Hexham for a month. She's bought a whiteboard.", labels: [m16, m23], callbacks: ["D3:8"]}
      - {id: "D4:13", speaker: Nadia, text: "Then who's going to do your watering? And feed that great furry landlord who sleeps on the sack?", labels: [m8], callbacks: ["D2:2"]}
      - {id: "D4:14", speaker: Gordon, text: "I was working up to that. I'd thought of mentioning it after the last chip."}
      - {id: "D4:15", speaker: Nadia, text: "Give me the shed key. I'll do both until you're back, whatever happens on Thursday.", labels: [m24]}
    memories:
      - {id: m19, kind: personal_event, owner: Nadia, text: "Nadia passed the plot inspection with seventy-six per cent.", evidence: ["D4:3"]}
      - {id: m20, kind: shared_memory, text: "Nadia and Gordon moved a ton of manure by the light of a bicycle lamp.", evidence: ["D4:4", "D4:5"]}
      - {id: m21, kind: personal_event, owner: Nadia, text: "Slugs ate nine of Nadia's okra plants.", evidence: ["D4:7"]}
      - {id: m22, kind: personal_event, owner: Nadia, text: "Nadia has an interview with a bank in Glasgow.", evidence: ["D4:9"]}
      - {id: m23, kind: personal_event, owner: Gordon, text: "Gordon will recover at his daughter Alison's home in Hexham.", evidence: ["D4:12"]}
      - {id: m24, kind: mutual_event, text: "Nadia agrees to look after Gordon's plot and cat while he is away.", evidence: ["D4:15"]}
  - date: "2024-08-17 11:20"
    summary: "Gordon returns on a stick and learns that his cat has had kittens. Nadia has turned down Glasgow for a job at the county library service. Some of his leeks have bolted, and they agree to enter the best of the rest under both names."
    utterances:
      - {id: "D5:1", speaker: Gordon, text: "Don't help me with the gate. The next person who helps me with anything is going in the water butt."}
      - {id: "D5:2", speaker: Nadia, text: "I wouldn't dream of it. Nice stick. How far can you get on it?"}
      - {id: "D5:3", speaker: Gordon, text: "Half a mile, or a mile if someone's trying to talk to me. The physiotherapist calls me a superstar. She calls everybody that, I've listened.", labels: [m25]}
      - {id: "D5:4", speaker: Nadia, text: "You'd better sit down anyway. Beeching has had four kittens in your seed drawer. He is, on the evidence, not a he.", labels: [m8, m26], callbacks: ["D2:2"]}
      - {id: "D5:5", speaker: Gordon, text: "Three years I've been calling that animal sir."}
      - {id: "D5:6", speaker: Nadia, text: "I did try to tell you on the phone, but you had the cricket on and we ended up listening to eleven overs together in silence.", labels: [m27]}
      - {id: "D5:7", speaker: Gordon, text: "Best call I've had in years. And when do you leave for Glasgow? I ask only because I'd want your compost bin.", labels: [m22, m27], callbacks: ["D4:9"]}
      - {id: "D5:8", speaker: Nadia, text: "They offered, and I said no. I start at the county library service on the second of September, looking after the catalogue. Less money, but I can cycle there.", labels: [m28]}
      - {id: "D5:9", speaker: Gordon, text: "I hope you didn't do that on account of a vegetable patch."}
      - {id: "D5:10", speaker: Nadia, text: "I did it on account of the rents. The vegetable patch was five per cent, at most."}
      - {id: "D5:11", speaker: Gordon, text: "Good. Why are you standing in front of that bed?"}
      - {id: "D5:12", speaker: Nadia, text: "Because half your show leeks have bolted. It was that hot week. I watered twice a day, I swear. I may have handed it to Desmond again.", labels: [m9, m29], callbacks: ["D2:4"]}
      - {id: "D5:13", speaker: Gordon, text: "Move over. Hm. Those three at the end are better than anything I've managed. I must have been fussing them."}
      - {id: "D5:14", speaker: Nadia, text: "So you'll still enter them?"}
      - {id: "D5:15", speaker: Gordon, text: "We will. Both names on the card, so there's somebody to share the blame.", labels: [m30]}
    memories:
      - {id: m25, kind: personal_event, owner: Gordon, text: "Gordon can walk half a mile with a stick.", evidence: ["D5:3"]}
      - {id: m26, kind: personal_event, owner: Gordon, text: "Gordon's cat Beeching has had four kittens.", evidence: ["D5:4"]}
      - {id: m27, kind: shared_memory, text: "Nadia and Gordon listened to eleven overs of cricket together over the phone.", evidence: ["D5:6", "D5:7"]}
      - {id: m28, kind: persona, owner: Nadia, text: "Nadia has taken a job with the county library service.", evidence: ["D5:8"]}
      - {id: m29, kind: personal_event, owner: Gordon, text: "Half of Gordon's show leeks have bolted.", evidence: ["D5:12"]}
      - {id: m30, kind: mutual_event, text: "Gordon and Nadia agree to enter the leeks under both their names.", evidence: ["D5:15"]}
  - date: "2024-10-05 15:10"
    summary: "While clearing up for autumn, Nadia and Gordon go over the show, where their leeks came second to a schoolgirl's. Nadia proves that she picked one okra pod in September and wins the bet. Gordon is giving up half his plot and will teach her to store dahlias."
    utterances:
      - {id: "D6:1", speaker: Nadia, text: "Are we allowed a bonfire before six, or is this civil disobedience?"}
      - {id: "D6:2", speaker: Gordon, text: "It's a compost heap that has got out of hand. Stand this side, you're in the smoke."}
      - {id: "D6:3", speaker: Nadia, text: "I've had our card from the leek class framed. Second prize. I still think about the two of us in that marquee, watching Desmond come third.", labels: [m9, m30, m31], callbacks: ["D2:4", "D5:15"]}
      - {id: "D6:4", speaker: Gordon, text: "Beaten by a girl of twelve who grew hers in a bath. I've seldom been so happy. We had to go and stand behind the tombola.", labels: [m31]}
      - {id: "D6:5", speaker: Nadia, text: "Now, look at this photo, and note the date. Twenty-eighth of September, one okra pod, four centimetres. I believe there was some talk of piccalilli.", labels: [m11, m32], callbacks: ["D2:6", "D2:7"]}
      - {id: "D6:6", speaker: Gordon, text: "That could be anything. What did it taste like?"}
      - {id: "D6:7", speaker: Nadia, text: "No idea. I posted it to my mum, and she rang to ask whether it was a threat."}
      - {id: "D6:8", speaker: Gordon, text: "There's a jar on the shelf behind you, take it. It's had your name on since August. How are they treating you among the books?", labels: [m28, m33], callbacks: ["D5:8"]}
      - {id: "D6:9", speaker: Nadia, text: "Nicely. Somebody apologised to me for sneezing. What's the string across the middle for?"}
      - {id: "D6:10", speaker: Gordon, text: "I'm giving up the bottom half at Christmas. There's sixty on the waiting list, and I can't honestly claim to need that many potatoes.", labels: [m34]}
      - {id: "D6:11", speaker: Nadia, text: "Oh. Are you sure? You might get someone awful."}
      - {id: "D6:12", speaker: Gordon, text: "I might. It's happened before."}
      - {id: "D6:13", speaker: Nadia, text: "I'll let that go. The orange one you gave me, Maureen's, is still flowering by the path. What do I do with it over winter?", labels: [m17, m18], callbacks: ["D3:10", "D3:14"]}
      - {id: "D6:14", speaker: Gordon, text: "Wait until the frost blackens it, then knock on the shed. I'll show you how she used to lift them. Somebody else ought to know.", labels: [m35]}
    memories:
      - {id: m31, kind: shared_memory, text: "Nadia and Gordon watched their leeks take second prize at the show.", evidence: ["D6:3", "D6:4"]}
      - {id: m32, kind: personal_event, owner: Nadia, text: "Nadia picked one okra pod on 28 September.", evidence: ["D6:5"]}
      - {id: m33, kind: mutual_event, text: "Gordon gives Nadia the jar of piccalilli that she won.", evidence: ["D6:8"]}
      - {id: m34, kind: personal_event, owner: Gordon, text: "Gordon is giving up half of his plot at Christmas.", evidence: ["D6:10"]}
      - {id: m35, kind: mutual_event, text: "Gordon offers to show Nadia how to lift dahlias for the winter.", evidence: ["D6:14"]}
questions:
  - {text: "What did Gordon do for a living?", answer: "He was a railway signalman.", category: single-hop, evidence: ["D1:3"]}
  - {text: "In which city did Nadia's grandmother have her garden?", answer: "Alexandria", category: single-hop, evidence: ["D1:6"]}
  - {text: "What did Nadia pass off as a crop to get through the inspection?", answer: "Nettles", category: single-hop, evidence: ["D4:3"]}
  - {text: "Who looked after Gordon while he convalesced?", answer: "His daughter Alison", category: single-hop, evidence: ["D4:12"]}
  - {text: "Where did the cat give birth?", answer: "In Gordon's seed drawer", category: single-hop, evidence: ["D5:4"]}
  - {text: "Which two employers has Nadia worked for during the year?", answer: "An insurance firm and the county library service", category: multi-hop, evidence: ["D1:4", "D5:8"]}
  - {text: "What chore did Nadia escape by harvesting a pod in September?", answer: "Creosoting Gordon's shed", category: multi-hop, evidence: ["D2:6", "D2:7", "D6:5"]}
  - {text: "For how many years in a row have Gordon's leeks now been runner-up?", answer: "Seven", category: multi-hop, evidence: ["D2:4", "D6:3"]}
  - {text: "By roughly how long was Gordon's surgery delayed?", answer: "About ten weeks, from 9 May to 16 July 2024", category: temporal, evidence: ["D2:10", "D3:8"]}
  - {text: "On what date was Nadia's interview with the bank?", answer: "Thursday 27 June 2024", category: temporal, evidence: ["D4:9"]}
  - {text: "Which public figure is Gordon's cat most likely named after?", answer: "Richard Beeching, who closed many British railway lines in the 1960s", category: open-domain, evidence: ["D1:3", "D2:2"]}
  - {text: "How did Gordon learn that his whole team was being laid off?", answer: null, category: adversarial, evidence: ["D3:2"]}
