id: night-shift
speakers: [Priya, Callum]
sessions:
  - date: "2024-01-16 02:40"
    summary: "Priya, on the cardiac ward, and Callum, on orthopaedics, text during a night shift. She is studying for a prescribing exam and he has his driving test in February. They recall being stuck in a lift, and he agrees to bring back her ward's bladder scanner."
    utterances:
      - {id: "D1:1", speaker: Priya, text: "you on break? tell me something that isn't a blood pressure"}
      - {id: "D1:2", speaker: Callum, text: "vending machine on level 3 just gave me two twixes for the price of one"}
      - {id: "D1:3", speaker: Priya, text: "wasted on you. cardiac is full again, six years on this ward and i've never seen an empty bed get cold", labels: [m1]}
      - {id: "D1:4", speaker: Callum, text: "come to orthopaedics, nobody here can run away. it's why i've stayed", labels: [m2]}
      - {id: "D1:5", speaker: Priya, text: "meant to be revising rn. prescribing exam is 12 march and i've highlighted the entire book", labels: [m3]}
      - {id: "D1:6", speaker: Callum, text: "swap you. driving test in feb, third attempt. my instructor has started wearing a st christopher", labels: [m4]}
      - {id: "D1:7", speaker: Priya, text: "what went wrong the last two times"}
      - {id: "D1:8", speaker: Callum, text: "a roundabout, and then the same roundabout"}
      - {id: "D1:9", speaker: Priya, text: "and yet you were so calm when we got stuck in the service lift at induction", labels: [m5]}
      - {id: "D1:10", speaker: Callum, text: "ninety minutes with you and a trolley of forty jellies. we only ate five, i think that showed character", labels: [m5]}
      - {id: "D1:11", speaker: Priya, text: "speaking of theft, has your lot got our bladder scanner? the one with googly eyes. answers to Gerald", labels: [m6]}
      - {id: "D1:12", speaker: Callum, text: "i can't comment on who may or may not be in our linen cupboard"}
      - {id: "D1:13", speaker: Priya, text: "callum. i have a man here who needs it"}
      - {id: "D1:14", speaker: Callum, text: "fine, wheeling him up at half three. he was happy with us", labels: [m7]}
    memories:
      - {id: m1, kind: persona, owner: Priya, text: "Priya has nursed on the cardiac ward for six years.", evidence: ["D1:3"]}
      - {id: m2, kind: persona, owner: Callum, text: "Callum is a nurse on the orthopaedic ward.", evidence: ["D1:4"]}
      - {id: m3, kind: personal_event, owner: Priya, text: "Priya's prescribing exam is on 12 March.", evidence: ["D1:5"]}
      - {id: m4, kind: personal_event, owner: Callum, text: "Callum will make his third attempt at the driving test in February.", evidence: ["D1:6"]}
      - {id: m5, kind: shared_memory, text: "Priya and Callum were stuck in a service lift with a trolley of jellies at their induction.", evidence: ["D1:9", "D1:10"]}
      - {id: m6, kind: persona, owner: Priya, text: "Priya's ward has a bladder scanner nicknamed Gerald.", evidence: ["D1:11"]}
      - {id: m7, kind: mutual_event, text: "Callum agrees to return the scanner to Priya's ward.", evidence: ["D1:14"]}
  - date: "2024-02-21 03:15"
    summary: "Callum has failed his driving test again and wants a licence so that he can visit his gran in Oban. Priya cannot sleep because of a neighbour's drumming and plans to move in with her boyfriend Dev. She offers Callum driving practice in her car."
    utterances:
      - {id: "D2:1", speaker: Callum, text: "is it normal to be able to hear your own eyelids"}
      - {id: "D2:2", speaker: Priya, text: "night four? yeah. wait, did you have the test yet? how was the roundabout", labels: [m4], callbacks: ["D1:6", "D1:8"]}
      - {id: "D2:3", speaker: Callum, text: "roundabout was flawless. then i stopped at a green light and waited for it to go red. failed", labels: [m8]}
      - {id: "D2:4", speaker: Priya, text: "oh no. sorry, i laughed and woke the student"}
      - {id: "D2:5", speaker: Callum, text: "it's only so i can get to my gran in Oban. three buses at the moment and she pretends she's not lonely", labels: [m9]}
      - {id: "D2:6", speaker: Priya, text: "ok that's less funny. how old is she"}
      - {id: "D2:7", speaker: Callum, text: "88, cheats at dominoes. anyway how's the highlighting, can you legally give me drugs yet", labels: [m3], callbacks: ["D1:5"]}
      - {id: "D2:8", speaker: Priya, text: "can't take anything in. bloke upstairs has bought a drum kit and practises at 11am, aka my midnight", labels: [m10]}
      - {id: "D2:9", speaker: Priya, text: "doesn't matter, moving in with Dev in may. he has blackout blinds. also i love him etc", labels: [m11]}
      - {id: "D2:10", speaker: Callum, text: "in that order, understandable. is there any food up there? all i've got is a stock cube"}
      - {id: "D2:11", speaker: Priya, text: "half a tub of mum's lemon rice and you're not having it. i don't share lemon rice, it's the only thing i can face at 3am", labels: [m12]}
      - {id: "D2:12", speaker: Callum, text: "after i gave you my coat for that entire fire alarm in the car park", labels: [m13]}
      - {id: "D2:13", speaker: Priya, text: "you asked for it back and we had a sleeve each. tell you what, you can practise in my micra on sundays. it's already dented", labels: [m13, m14]}
    memories:
      - {id: m8, kind: personal_event, owner: Callum, text: "Callum failed his third driving test.", evidence: ["D2:3"]}
      - {id: m9, kind: persona, owner: Callum, text: "Callum wants to drive so that he can visit his gran in Oban.", evidence: ["D2:5"]}
      - {id: m10, kind: personal_event, owner: Priya, text: "Priya's sleep is disturbed by her upstairs neighbour's drumming.", evidence: ["D2:8"]}
      - {id: m11, kind: personal_event, owner: Priya, text: "Priya plans to move in with Dev in May.", evidence: ["D2:9"]}
      - {id: m12, kind: persona, owner: Priya, text: "Priya's favourite night-shift food is her mum's lemon rice.", evidence: ["D2:11"]}
      - {id: m13, kind: shared_memory, text: "Priya and Callum shared a coat during a fire alarm.", evidence: ["D2:12", "D2:13"]}
      - {id: m14, kind: mutual_event, text: "Priya offers Callum Sunday driving practice in her Micra.", evidence: ["D2:13"]}
  - date: "2024-04-04 04:05"
    summary: "Priya is upset after the death of a long-stay patient who did crosswords with her. She mentions that she passed her exam. Callum, who has taken up knitting and is applying for a charge nurse post, arranges to meet her with tea."
    utterances:
      - {id: "D3:1", speaker: Priya, text: "are you around. don't need anything just are you around"}
      - {id: "D3:2", speaker: Callum, text: "here, got twenty mins. what's happened"}
      - {id: "D3:3", speaker: Priya, text: "lost one of our long stayers at two. it was expected. we did the crossword every night and it's still on his table", labels: [m15]}
      - {id: "D3:4", speaker: Callum, text: "ah pal. i'm sorry. was anyone with him"}
      - {id: "D3:5", speaker: Priya, text: "me. his son was still on the motorway. talk about something stupid please"}
      - {id: "D3:6", speaker: Callum, text: "ok. i've taken up knitting. a lady with a new hip taught me. it was going to be a sock but it's become more of a bag", labels: [m16]}
      - {id: "D3:7", speaker: Priya, text: "that helps actually. keep going"}
      - {id: "D3:8", speaker: Callum, text: "i still wake up thinking about sunday, when i reversed your micra into the garden centre trolleys and you just said \"and brake\"", labels: [m14, m17], callbacks: ["D2:13"]}
      - {id: "D3:9", speaker: Priya, text: "we had to buy a fern out of shame. oh i passed prescribing btw. 84%. found out at teatime and forgot", labels: [m3, m17, m18], callbacks: ["D1:5"]}
      - {id: "D3:10", speaker: Callum, text: "PRIYA. that's huge. will be annoying about it on a better night"}
      - {id: "D3:11", speaker: Priya, text: "thanks. any news your end that isn't wool"}
      - {id: "D3:12", speaker: Callum, text: "putting in for the charge nurse post down here. i'd be doing the rota, so everybody would hate me, but for more money", labels: [m19]}
      - {id: "D3:13", speaker: Priya, text: "you'd be decent at it. ugh i should eat, and i left mum's tub of yellow stuff on the bus", labels: [m12], callbacks: ["D2:11"]}
      - {id: "D3:14", speaker: Callum, text: "back stairs, five minutes. i'll bring tea and ward toast and you don't have to talk", labels: [m20]}
    memories:
      - {id: m15, kind: personal_event, owner: Priya, text: "A long-stay patient who did crosswords with Priya has died.", evidence: ["D3:3"]}
      - {id: m16, kind: persona, owner: Callum, text: "Callum has taken up knitting.", evidence: ["D3:6"]}
      - {id: m17, kind: shared_memory, text: "Callum reversed into some garden centre trolleys while practising with Priya.", evidence: ["D3:8", "D3:9"]}
      - {id: m18, kind: personal_event, owner: Priya, text: "Priya passed her prescribing exam with 84 per cent.", evidence: ["D3:9"]}
      - {id: m19, kind: personal_event, owner: Callum, text: "Callum is applying for the charge nurse post on his ward.", evidence: ["D3:12"]}
      - {id: m20, kind: mutual_event, text: "Callum arranges to bring Priya tea and toast on the back stairs.", evidence: ["D3:14"]}
  - date: "2024-05-23 01:50"
    summary: "Priya's move is off because Dev has taken a job in Toronto and they have split up. Callum missed out on the charge nurse post and has a new driving test booked for July. They agree to go for a swim after their shift."
    utterances:
      - {id: "D4:1", speaker: Callum, text: "a patient just asked if i'm old enough to be up this late. i'm 31"}
      - {id: "D4:2", speaker: Priya, text: "take the compliment, i got asked if i was somebody's mother"}
      - {id: "D4:3", speaker: Callum, text: "ouch. how's the packing, are you at Dev's yet", labels: [m11], callbacks: ["D2:9"]}
      - {id: "D4:4", speaker: Priya, text: "so. no. he took a job in Toronto and told me after he'd signed. we've split up", labels: [m21]}
      - {id: "D4:5", speaker: Callum, text: "what?? when did all this happen"}
      - {id: "D4:6", speaker: Priya, text: "two weeks ago. didn't want to type it. i'm mostly fine and then i see his cereal"}
      - {id: "D4:7", speaker: Callum, text: "do you want sympathy or do you want me to say what i thought of his little waistcoats"}
      - {id: "D4:8", speaker: Priya, text: "waistcoats, but next week. worst part is i'm stuck living under the drum kit. he's learned a second song", labels: [m10], callbacks: ["D2:8"]}
      - {id: "D4:9", speaker: Callum, text: "could be worse, could be bagpipes"}
      - {id: "D4:10", speaker: Priya, text: "don't give him ideas. did you hear back, are you king of the rota", labels: [m19], callbacks: ["D3:12"]}
      - {id: "D4:11", speaker: Callum, text: "nope, went to Bernadette from day surgery. feedback was that i said \"sort of\" 19 times. someone counted", labels: [m22]}
      - {id: "D4:12", speaker: Priya, text: "that's brutal. are you gutted"}
      - {id: "D4:13", speaker: Callum, text: "sort of. new driving test on 9 july though so there's always another thing to fail", labels: [m4, m23], callbacks: ["D1:6"]}
      - {id: "D4:14", speaker: Priya, text: "what a pair. i've started going to the lido straight after nights, it's so cold you can't have feelings. come", labels: [m24]}
      - {id: "D4:15", speaker: Callum, text: "ok. main doors at eight. i'm only going in up to the knees", labels: [m25]}
    memories:
      - {id: m21, kind: personal_event, owner: Priya, text: "Priya split up with Dev after he took a job in Toronto.", evidence: ["D4:4"]}
      - {id: m22, kind: personal_event, owner: Callum, text: "Callum lost the charge nurse post to Bernadette.", evidence: ["D4:11"]}
      - {id: m23, kind: personal_event, owner: Callum, text: "Callum has another driving test on 9 July.", evidence: ["D4:13"]}
      - {id: m24, kind: persona, owner: Priya, text: "Priya swims at the lido after night shifts.", evidence: ["D4:14"]}
      - {id: m25, kind: mutual_event, text: "Priya and Callum agree to go to the lido together after their shift.", evidence: ["D4:15"]}
  - date: "2024-07-18 03:30"
    summary: "On a hot night Callum reveals that he has passed his driving test, though his gran is now moving to sheltered housing near him. Priya has been offered a daytime job in a heart failure clinic. She has doubts, and he tells her to accept."
    utterances:
      - {id: "D5:1", speaker: Priya, text: "29 degrees on the ward and the windows open exactly one inch"}
      - {id: "D5:2", speaker: Callum, text: "we've got one fan between 28 beds. i move it every ten minutes like a lighthouse keeper"}
      - {id: "D5:3", speaker: Priya, text: "could do with the lido now. still can't believe the noise you made getting in that first morning", labels: [m24, m25, m26], callbacks: ["D4:14", "D4:15"]}
      - {id: "D5:4", speaker: Callum, text: "the lifeguard stood up, priya. you told him we'd never met", labels: [m26]}
      - {id: "D5:5", speaker: Callum, text: "anyway notice anything different about my texts. these are the texts of a man with a full driving licence. four minors", labels: [m23, m27], callbacks: ["D4:13"]}
      - {id: "D5:6", speaker: Priya, text: "SHUT UP. you kept that quiet!! so when's the big run to Oban", labels: [m9], callbacks: ["D2:5"]}
      - {id: "D5:7", speaker: Callum, text: "that's the joke. gran's moving to sheltered housing in september. ten minutes from my flat. on foot", labels: [m28]}
      - {id: "D5:8", speaker: Priya, text: "i'm crying. how much did you spend on lessons"}
      - {id: "D5:9", speaker: Callum, text: "we don't say the number. what's new with you"}
      - {id: "D5:10", speaker: Priya, text: "been offered a job actually. heart failure clinic, my own patients, monday to friday. no nights. have to tell them tomorrow", labels: [m29]}
      - {id: "D5:11", speaker: Callum, text: "no nights as in none? what would you do, just sleep in the dark like a rich person"}
      - {id: "D5:12", speaker: Priya, text: "i know. but i'd miss the ward. and what if i'm only good at this when everyone else is asleep"}
      - {id: "D5:13", speaker: Callum, text: "you sat with the crossword man right to the end and then finished the shift. you can manage a tuesday afternoon", labels: [m15], callbacks: ["D3:3", "D3:5"]}
      - {id: "D5:14", speaker: Priya, text: "don't be nice, it's too hot"}
      - {id: "D5:15", speaker: Callum, text: "take the job. that's my clinical opinion. bed 6 is buzzing", labels: [m30]}
    memories:
      - {id: m26, kind: shared_memory, text: "Callum alarmed the lifeguard on his first swim with Priya.", evidence: ["D5:3", "D5:4"]}
      - {id: m27, kind: personal_event, owner: Callum, text: "Callum has passed his driving test.", evidence: ["D5:5"]}
      - {id: m28, kind: personal_event, owner: Callum, text: "Callum's gran is moving to sheltered housing near his flat in September.", evidence: ["D5:7"]}
      - {id: m29, kind: personal_event, owner: Priya, text: "Priya has been offered a daytime job in a heart failure clinic.", evidence: ["D5:10"]}
      - {id: m30, kind: mutual_event, text: "Callum advises Priya to take the clinic job.", evidence: ["D5:15"]}
  - date: "2024-09-12 05:10"
    summary: "It is Priya's last night shift before she starts at the clinic. Callum has left her a knitted present, and he will be acting charge nurse from October. They recall a Christmas shift and settle on a weekly breakfast."
    utterances:
      - {id: "D6:1", speaker: Callum, text: "heard there's a cake up there with your face on it"}
      - {id: "D6:2", speaker: Priya, text: "was. they've eaten down to the eyebrows. last ever night shift, i start at the clinic on the 23rd", labels: [m29, m31], callbacks: ["D5:10"]}
      - {id: "D6:3", speaker: Callum, text: "how does it feel, deserter"}
      - {id: "D6:4", speaker: Priya, text: "weird. got emotional in the sluice. did you leave a parcel on my locker? is this your knitting", labels: [m16, m32], callbacks: ["D3:6"]}
      - {id: "D6:5", speaker: Callum, text: "it's a hat. or if it doesn't fit, a tea cosy. that's why there's a hole", labels: [m32]}
      - {id: "D6:6", speaker: Priya, text: "i'm wearing it now, ponytail through the hole. the registrar looks worried"}
      - {id: "D6:7", speaker: Callum, text: "bit of news from me too. Bernadette's going back to day surgery, so i'm acting charge nurse from october", labels: [m22, m33], callbacks: ["D4:11"]}
      - {id: "D6:8", speaker: Priya, text: "ha! second choice and proud. are you getting an office"}
      - {id: "D6:9", speaker: Callum, text: "i'm getting a drawer. it locks, apparently, but nobody has the key"}
      - {id: "D6:10", speaker: Priya, text: "keep thinking about that christmas we both worked, eating cold roast potatoes out of a sick bowl in the chapel", labels: [m34]}
      - {id: "D6:11", speaker: Callum, text: "an unused sick bowl. you always leave that out", labels: [m34]}
      - {id: "D6:12", speaker: Priya, text: "one last thing as i go. Gerald is missing again and i'm choosing not to look in your linen cupboard", labels: [m6], callbacks: ["D1:11", "D1:12"]}
      - {id: "D6:13", speaker: Callum, text: "appreciated. who am i meant to text at 3am now though"}
      - {id: "D6:14", speaker: Priya, text: "me, i just won't answer till seven. canteen on fridays? you'll be coming off as i go on", labels: [m35]}
      - {id: "D6:15", speaker: Callum, text: "fridays, quarter to eight. your breakfast, my dinner. i'm having beans either way", labels: [m35]}
    memories:
      - {id: m31, kind: personal_event, owner: Priya, text: "Priya starts at the clinic on 23 September.", evidence: ["D6:2"]}
      - {id: m32, kind: mutual_event, text: "Callum gives Priya a hat that he knitted.", evidence: ["D6:4", "D6:5"]}
      - {id: m33, kind: personal_event, owner: Callum, text: "Callum will be acting charge nurse from October.", evidence: ["D6:7"]}
      - {id: m34, kind: shared_memory, text: "Priya and Callum ate cold roast potatoes in the chapel during a Christmas shift.", evidence: ["D6:10", "D6:11"]}
      - {id: m35, kind: mutual_event, text: "Priya and Callum agree to meet in the canteen on Friday mornings.", evidence: ["D6:14", "D6:15"]}
questions:
  - {text: "What nickname has Priya's ward given to its bladder scanner?", answer: "Gerald", category: single-hop, evidence: ["D1:11"]}
  - {text: "What mistake cost Callum his February driving test?", answer: "He stopped at a green light.", category: single-hop, evidence: ["D2:3"]}
  - {text: "What mark did Priya get in her exam?", answer: "84%", category: single-hop, evidence: ["D3:9"]}
  - {text: "Who showed Callum how to knit?", answer: "A patient with a new hip", category: single-hop, evidence: ["D3:6"]}
  - {text: "Which city did Priya's boyfriend choose to work in?", answer: "Toronto", category: single-hop, evidence: ["D4:4"]}
  - {text: "How many attempts did Callum need to get his licence?", answer: "Four", category: multi-hop, evidence: ["D1:6", "D2:3", "D5:5"]}
  - {text: "Why did Callum's original reason for learning to drive disappear?", answer: "He wanted to visit his gran in Oban, but she is moving to within walking distance of his flat.", category: multi-hop, evidence: ["D2:5", "D5:7"]}
  - {text: "How did Callum end up with the role that he applied for in the spring?", answer: "Bernadette got it first, then decided to return to day surgery, so he was made acting charge nurse.", category: multi-hop, evidence: ["D3:12", "D4:11", "D6:7"]}
  - {text: "About when did Priya's relationship end?", answer: "Around 9 May 2024", category: temporal, evidence: ["D4:4", "D4:6"]}
  - {text: "How many days after her final night shift does Priya begin her new job?", answer: "Eleven, from 12 to 23 September 2024", category: temporal, evidence: ["D6:2"]}
  - {text: "In which country does Callum's gran live before her move?", answer: "Scotland", category: open-domain, evidence: ["D2:5"]}
  - {text: "What instrument does Callum's upstairs neighbour play?", answer: null, category: adversarial, evidence: ["D2:8"]}
