id: bakery
speakers: [Ines, Mateo]
sessions:
  - date: "2023-09-10 19:20"
    summary: "Three weeks after their father's funeral, Ines and Mateo discuss his bakery. Ines, an accountant in Chicago, leans towards selling, while Mateo has taken leave from teaching to run it. They agree to decide nothing before the new year."
    utterances:
      - {id: "D1:1", speaker: Ines, text: "I've got forty thank-you cards left and I've run out of ways to say the lilies were lovely. Three weeks since the funeral and they're still arriving."}
      - {id: "D1:2", speaker: Mateo, text: "Skip the cousins, they won't notice. Sorry if I'm yawning, I've been at the bakery since three."}
      - {id: "D1:3", speaker: Ines, text: "How long can you keep that up? Doesn't the school want you back?"}
      - {id: "D1:4", speaker: Mateo, text: "I took unpaid leave through December. Somebody else can teach eighth graders about volcanoes for a semester.", labels: [m1, m2]}
      - {id: "D1:5", speaker: Ines, text: "You didn't tell me that. Mateo, I'm an accountant, I live in Chicago, and I can't help run a shop in Tucson. I assumed we'd sell.", labels: [m3, m4]}
      - {id: "D1:6", speaker: Mateo, text: "I know you did. You were measuring the place with your eyes during the wake."}
      - {id: "D1:7", speaker: Ines, text: "That's unfair, and I'm too tired to explain why. Who's even helping you?"}
      - {id: "D1:8", speaker: Mateo, text: "Graciela. Twenty-two years on that counter, she doesn't really need me. And La Bestia lights on the third try if you kick her where Papa used to.", labels: [m5]}
      - {id: "D1:9", speaker: Ines, text: "That oven was old when we were born. Remember sleeping on the flour sacks next to it, the winter the furnace broke at home?", labels: [m6]}
      - {id: "D1:10", speaker: Mateo, text: "We went to school looking like two ghosts. I can't find his recipe for the anise rolls, by the way. Mine come out like doorknobs.", labels: [m6, m7]}
      - {id: "D1:11", speaker: Ines, text: "I doubt he ever wrote it down. Send me whatever passes for the books, will you?"}
      - {id: "D1:12", speaker: Mateo, text: "It's four shoeboxes. I'll mail them if you promise we don't decide anything until New Year's.", labels: [m8]}
      - {id: "D1:13", speaker: Ines, text: "Fine. Nothing gets decided before January. But I am going to read every receipt.", labels: [m8]}
    memories:
      - {id: m1, kind: persona, owner: Mateo, text: "Mateo teaches eighth grade.", evidence: ["D1:4"]}
      - {id: m2, kind: personal_event, owner: Mateo, text: "Mateo has taken unpaid leave through December to run the bakery.", evidence: ["D1:4"]}
      - {id: m3, kind: persona, owner: Ines, text: "Ines is an accountant in Chicago.", evidence: ["D1:5"]}
      - {id: m4, kind: personal_event, owner: Ines, text: "Ines expects to sell the bakery.", evidence: ["D1:5"]}
      - {id: m5, kind: persona, owner: Mateo, text: "Mateo works with Graciela, who has run the bakery's counter for twenty-two years.", evidence: ["D1:8"]}
      - {id: m6, kind: shared_memory, text: "Ines and Mateo slept on flour sacks in the bakery one winter as children.", evidence: ["D1:9", "D1:10"]}
      - {id: m7, kind: personal_event, owner: Mateo, text: "Mateo cannot find their father's recipe for anise rolls.", evidence: ["D1:10"]}
      - {id: m8, kind: mutual_event, text: "Ines and Mateo agree to decide nothing before January.", evidence: ["D1:12", "D1:13"]}
  - date: "2023-10-22 20:05"
    summary: "Ines has found a 38,000-dollar loan in their father's papers, and Mateo admits that he knew about it. She is hurt, and reveals that a chain called Sunmill has approached her. Her daughter Lucia is preparing for Halloween."
    utterances:
      - {id: "D2:1", speaker: Mateo, text: "You texted \"call me\" with a period at the end. What did I do?"}
      - {id: "D2:2", speaker: Ines, text: "I got to the bottom of those shoeboxes. There's a loan against the building, with thirty-eight thousand dollars still owing.", labels: [m9], callbacks: ["D1:12"]}
      - {id: "D2:3", speaker: Mateo, text: "Yeah. It was for the roof. I drove him to the bank."}
      - {id: "D2:4", speaker: Ines, text: "You knew? I do this for a living, and the two of you went and signed at eleven percent without calling me?"}
      - {id: "D2:5", speaker: Mateo, text: "He made me swear. He didn't want you thinking he couldn't manage. I've known for two years, and I hated it.", labels: [m10]}
      - {id: "D2:6", speaker: Ines, text: "I asked him every Sunday how business was. Every Sunday he said, selling like hot bread, and laughed at his own joke."}
      - {id: "D2:7", speaker: Ines, text: "Well, here's mine. A chain called Sunmill wrote to me. They'd pay three hundred and ten thousand for the building and the name.", labels: [m11]}
      - {id: "D2:8", speaker: Mateo, text: "They bake from frozen! And what happened to not deciding anything before January?", labels: [m8], callbacks: ["D1:12", "D1:13"]}
      - {id: "D2:9", speaker: Ines, text: "I opened an envelope. That isn't a decision."}
      - {id: "D2:10", speaker: Mateo, text: "And the woman who's given twenty-odd years to our counter, what does she get? A visor and a name tag?", labels: [m5], callbacks: ["D1:8"]}
      - {id: "D2:11", speaker: Ines, text: "I don't know yet. Hold on, Lucia's at the door. She's seven, she's going as a jellyfish for Halloween, and she can't get through it with the umbrella up.", labels: [m12]}
      - {id: "D2:12", speaker: Mateo, text: "Tell her it beats our year as salt and pepper, when you wouldn't walk next to me and I was just a boy in a gray box.", labels: [m13]}
      - {id: "D2:13", speaker: Ines, text: "You kept sneezing on purpose. Don't make me laugh, I'm still angry.", labels: [m13]}
      - {id: "D2:14", speaker: Mateo, text: "I know. I should have told you, at least after he died. I'm sorry, Ines.", labels: [m14]}
    memories:
      - {id: m9, kind: personal_event, owner: Ines, text: "Ines has discovered a 38,000-dollar loan against the bakery building.", evidence: ["D2:2"]}
      - {id: m10, kind: personal_event, owner: Mateo, text: "Mateo kept their father's loan secret for two years.", evidence: ["D2:5"]}
      - {id: m11, kind: personal_event, owner: Ines, text: "Ines has received an offer of 310,000 dollars for the bakery from Sunmill.", evidence: ["D2:7"]}
      - {id: m12, kind: persona, owner: Ines, text: "Ines has a seven-year-old daughter called Lucia.", evidence: ["D2:11"]}
      - {id: m13, kind: shared_memory, text: "Ines and Mateo once dressed as salt and pepper for Halloween.", evidence: ["D2:12", "D2:13"]}
      - {id: m14, kind: mutual_event, text: "Mateo apologizes to Ines for hiding the loan.", evidence: ["D2:14"]}
  - date: "2023-12-10 21:30"
    summary: "The bakery's oven has failed, and Mateo has resigned from his school without consulting Ines. They quarrel over who did more for their father. Ines reveals that she paid for his night nurse, and cancels her Christmas visit."
    utterances:
      - {id: "D3:1", speaker: Ines, text: "You sound like you're in a tunnel. Where are you?"}
      - {id: "D3:2", speaker: Mateo, text: "Church kitchen. La Bestia died on Tuesday, so Father Tom is letting me bake here nights. A replacement is nineteen thousand, used.", labels: [m15], callbacks: ["D1:8"]}
      - {id: "D3:3", speaker: Ines, text: "Oh, Mateo. Maybe that's the answer, then. At least you've got your classroom to go back to next month.", labels: [m1, m2], callbacks: ["D1:4"]}
      - {id: "D3:4", speaker: Mateo, text: "I don't, actually. I resigned before Thanksgiving. I want to do this properly.", labels: [m16]}
      - {id: "D3:5", speaker: Ines, text: "You gave up a pension for a bakery that I own half of, and now I can't say no without ruining your life. Do you see what you did?"}
      - {id: "D3:6", speaker: Mateo, text: "I see that you'd hand it to Sunmill tomorrow and never have to feel anything about it.", labels: [m11], callbacks: ["D2:7"]}
      - {id: "D3:7", speaker: Ines, text: "Be careful what you say next."}
      - {id: "D3:8", speaker: Mateo, text: "I took him to dialysis three times a week. I cut his toenails. You came at Easter and reorganized the spice shelf.", labels: [m17, m19]}
      - {id: "D3:9", speaker: Ines, text: "Who do you think paid for the night nurse? There was no county program. It was me, for fourteen months, out of our house deposit.", labels: [m18, m19]}
      - {id: "D3:10", speaker: Mateo, text: "He told me it was the county."}
      - {id: "D3:11", speaker: Ines, text: "He told each of us whatever let him sleep. And I'm allowed to want my half. It doesn't mean I loved him less.", labels: [m19]}
      - {id: "D3:12", speaker: Mateo, text: "I didn't say that. I've got a timer going, hang on. Are you still landing on the twenty-third?"}
      - {id: "D3:13", speaker: Ines, text: "No. I think we'll stay home this Christmas. I don't want to do this across a table.", labels: [m20]}
    memories:
      - {id: m15, kind: personal_event, owner: Mateo, text: "Mateo is baking in a church kitchen because the bakery's oven has failed.", evidence: ["D3:2"]}
      - {id: m16, kind: personal_event, owner: Mateo, text: "Mateo has resigned from his teaching job.", evidence: ["D3:4"]}
      - {id: m17, kind: persona, owner: Mateo, text: "Mateo was their father's day-to-day carer.", evidence: ["D3:8"]}
      - {id: m18, kind: personal_event, owner: Ines, text: "Ines paid for their father's night nurse for fourteen months.", evidence: ["D3:9"]}
      - {id: m19, kind: mutual_event, text: "Ines and Mateo quarrel over who did more for their father.", evidence: ["D3:8", "D3:9", "D3:11"]}
      - {id: m20, kind: personal_event, owner: Ines, text: "Ines has canceled her Christmas visit.", evidence: ["D3:13"]}
  - date: "2024-01-28 11:00"
    summary: "After weeks of silence Ines calls with their father's recipe, found in a birthday card. Sunmill has lowered its offer, and Mateo admits to being exhausted. They agree on a trial until the end of April, with a sales target."
    utterances:
      - {id: "D4:1", speaker: Ines, text: "Is this a bad time? I've picked up the phone about six times since New Year's."}
      - {id: "D4:2", speaker: Mateo, text: "It's fine, I'm only scraping trays. I said some ugly things. I've been composing a speech, but it keeps turning into a defense.", labels: [m19], callbacks: ["D3:6", "D3:8"]}
      - {id: "D4:3", speaker: Ines, text: "Save it. I found the anise rolls. He wrote the recipe in a birthday card when I was in college, in case I got homesick. I never once made them.", labels: [m7, m21], callbacks: ["D1:10"]}
      - {id: "D4:4", speaker: Mateo, text: "You're kidding. Read it to me. What have I been missing?"}
      - {id: "D4:5", speaker: Ines, text: "You soak the seeds overnight in orange juice. And then it says \"lard, enough.\" That's the entire measurement.", labels: [m21]}
      - {id: "D4:6", speaker: Mateo, text: "Orange juice! That's why he had us picking the neighbor's tree at dawn, with you on my shoulders as lookout.", labels: [m22]}
      - {id: "D4:7", speaker: Ines, text: "He told us she'd given permission. I always wondered why we had to whisper. How are you, really?", labels: [m22]}
      - {id: "D4:8", speaker: Mateo, text: "Wrecked. I've lost twelve pounds and I fell asleep at a drive-through. And I keep thinking about you paying for that nurse and never saying.", labels: [m18, m23], callbacks: ["D3:9"]}
      - {id: "D4:9", speaker: Ines, text: "We're a discreet family. Listen, Sunmill dropped to two hundred and forty after their survey, and they'd make it a parking lot. Even I didn't like that.", labels: [m11, m24], callbacks: ["D2:7"]}
      - {id: "D4:10", speaker: Mateo, text: "So what are you saying?"}
      - {id: "D4:11", speaker: Ines, text: "I'm not saying keep it. Lease an oven, and show me twenty thousand a month in sales by the end of April. If you can't, we list it and you don't sulk.", labels: [m25]}
      - {id: "D4:12", speaker: Mateo, text: "We're at fifteen. That's a lot of bread."}
      - {id: "D4:13", speaker: Ines, text: "It's the number where you get paid. I didn't pick it to be mean."}
      - {id: "D4:14", speaker: Mateo, text: "All right. Twenty by the end of April. I reserve the right to sulk a little.", labels: [m25]}
    memories:
      - {id: m21, kind: personal_event, owner: Ines, text: "Ines found the anise roll recipe in an old birthday card.", evidence: ["D4:3", "D4:5"]}
      - {id: m22, kind: shared_memory, text: "Ines and Mateo picked a neighbor's oranges at dawn for their father.", evidence: ["D4:6", "D4:7"]}
      - {id: m23, kind: personal_event, owner: Mateo, text: "Mateo is exhausted by running the bakery.", evidence: ["D4:8"]}
      - {id: m24, kind: personal_event, owner: Ines, text: "Sunmill has cut its offer to Ines to 240,000 dollars.", evidence: ["D4:9"]}
      - {id: m25, kind: mutual_event, text: "Ines and Mateo agree to sell unless monthly sales reach 20,000 dollars by the end of April.", evidence: ["D4:11", "D4:14"]}
  - date: "2024-05-02 18:45"
    summary: "April's sales fell short of the target despite a new hotel contract. Mateo admits that he misses teaching and is ready to sell, but now Ines hesitates. Graciela has asked about buying in, and they agree to hear her out."
    utterances:
      - {id: "D5:1", speaker: Mateo, text: "I just sent you the spreadsheet. I used colors, so you'd know I was taking it seriously."}
      - {id: "D5:2", speaker: Ines, text: "I'm looking at it. Eighteen thousand six hundred for April. We said twenty.", labels: [m25, m26], callbacks: ["D4:11"]}
      - {id: "D5:3", speaker: Mateo, text: "I know what we said. That's even with the Hotel Alameda taking two hundred rolls every morning. So go ahead and list it.", labels: [m26, m27]}
      - {id: "D5:4", speaker: Ines, text: "That's it? I blocked out an hour for the argument."}
      - {id: "D5:5", speaker: Mateo, text: "Some of my old eighth graders came in last week. I spent twenty minutes explaining yeast and burned a whole rack. Happiest I've been all year. I miss it.", labels: [m1, m28], callbacks: ["D1:4"]}
      - {id: "D5:6", speaker: Ines, text: "I'm making a real effort not to say anything."}
      - {id: "D5:7", speaker: Mateo, text: "I can hear the effort. I think I just wanted to be somewhere that smelled like him."}
      - {id: "D5:8", speaker: Ines, text: "The stupid thing is, now I don't want to. I've been baking on Saturdays. My little jellyfish does the kneading and tells everyone her family owns a bakery.", labels: [m12, m29], callbacks: ["D2:11"]}
      - {id: "D5:9", speaker: Mateo, text: "You don't get to switch sides now! You're not the one who gets up at three."}
      - {id: "D5:10", speaker: Ines, text: "No, I'm not. You're right. Is there anything between you working yourself into the ground and a realtor?"}
      - {id: "D5:11", speaker: Mateo, text: "Maybe. Graciela asked if we'd ever sell her a share. Her nephew Rafa trained as a pastry cook. I said you'd want to see numbers.", labels: [m5, m30], callbacks: ["D1:8"]}
      - {id: "D5:12", speaker: Ines, text: "She once caught the two of us stealing quarters from the till and made us count the whole drawer every night for a summer. I've seen her numbers.", labels: [m31]}
      - {id: "D5:13", speaker: Mateo, text: "So that's where you got it from. Should I set something up?", labels: [m31]}
      - {id: "D5:14", speaker: Ines, text: "Yes. I'll fly down on the eighteenth and we'll hear her out together. Don't promise her anything first.", labels: [m32]}
    memories:
      - {id: m26, kind: personal_event, owner: Mateo, text: "Mateo's April sales came to 18,600 dollars, short of the target.", evidence: ["D5:2", "D5:3"]}
      - {id: m27, kind: personal_event, owner: Mateo, text: "Mateo supplies the Hotel Alameda with two hundred rolls a day.", evidence: ["D5:3"]}
      - {id: m28, kind: persona, owner: Mateo, text: "Mateo misses teaching.", evidence: ["D5:5"]}
      - {id: m29, kind: persona, owner: Ines, text: "Ines bakes with her daughter on Saturdays.", evidence: ["D5:8"]}
      - {id: m30, kind: personal_event, owner: Mateo, text: "Mateo has been asked by Graciela about buying a share of the bakery.", evidence: ["D5:11"]}
      - {id: m31, kind: shared_memory, text: "Ines and Mateo had to count the till for a summer after stealing quarters.", evidence: ["D5:12", "D5:13"]}
      - {id: m32, kind: mutual_event, text: "Ines and Mateo agree to hear Graciela's proposal together.", evidence: ["D5:14"]}
  - date: "2024-07-21 16:10"
    summary: "The siblings have sold sixty percent of the business to Graciela and kept the building. Mateo has a new job at a high school, and they still disagree about repaying Ines. They plan to spend the anniversary of their father's death baking together."
    utterances:
      - {id: "D6:1", speaker: Ines, text: "The lawyer needs your initials on page nine. You signed everywhere else and drew a little loaf on that one."}
      - {id: "D6:2", speaker: Mateo, text: "I was nervous. So that's really it? Graciela has sixty percent of the business, and we're landlords.", labels: [m30, m33], callbacks: ["D5:11"]}
      - {id: "D6:3", speaker: Ines, text: "We keep the building and twenty percent each. Her rent clears what Papa borrowed for the roof in about four years.", labels: [m9, m33], callbacks: ["D2:2", "D2:3"]}
      - {id: "D6:4", speaker: Mateo, text: "She's already moved the register and banned my radio station. I have to ask before I go behind the counter."}
      - {id: "D6:5", speaker: Ines, text: "Good for her. What are you going to do with your mornings?"}
      - {id: "D6:6", speaker: Mateo, text: "Chemistry at Rincon Vista High, starting August fifth. My old job was filled, so I'm getting the same kids, only taller. I'll still bake Saturdays.", labels: [m34]}
      - {id: "D6:7", speaker: Ines, text: "I'm glad. I mean that with no footnotes."}
      - {id: "D6:8", speaker: Mateo, text: "Then here's one from me. I want my share of the profits going to you until the night nurse is paid back.", labels: [m18, m35], callbacks: ["D3:9"]}
      - {id: "D6:9", speaker: Ines, text: "No. That wasn't a loan, and I'm not having you turn it into one so you can feel better.", labels: [m35]}
      - {id: "D6:10", speaker: Mateo, text: "And I'm not having you rent forever because of it. I'll just keep mailing checks."}
      - {id: "D6:11", speaker: Ines, text: "Then I'll keep not cashing them. Can we leave it? It's a year on the sixteenth of August, and I don't know what to do with the day."}
      - {id: "D6:12", speaker: Mateo, text: "Not the cemetery. He hated lawns. Remember him driving us up Mount Lemmon in the delivery van, to eat the unsold stuff off the hood?", labels: [m36]}
      - {id: "D6:13", speaker: Ines, text: "You threw up on every single trip and still asked to go. All right, that. I'll bring the birthday card, and we'll make the rolls ourselves first.", labels: [m21, m36, m37], callbacks: ["D4:3"]}
      - {id: "D6:14", speaker: Mateo, text: "Four in the morning, then, back door. Wear something you don't mind getting flour on.", labels: [m37]}
    memories:
      - {id: m33, kind: personal_event, owner: Mateo, text: "Mateo and his sister have sold sixty percent of the business to Graciela.", evidence: ["D6:2", "D6:3"]}
      - {id: m34, kind: persona, owner: Mateo, text: "Mateo has a new job teaching chemistry at Rincon Vista High.", evidence: ["D6:6"]}
      - {id: m35, kind: mutual_event, text: "Ines refuses Mateo's offer to repay her for the night nurse.", evidence: ["D6:8", "D6:9"]}
      - {id: m36, kind: shared_memory, text: "Ines and Mateo used to ride up Mount Lemmon in their father's delivery van.", evidence: ["D6:12", "D6:13"]}
      - {id: m37, kind: mutual_event, text: "Ines and Mateo agree to bake together on the anniversary of their father's death.", evidence: ["D6:13", "D6:14"]}
questions:
  - {text: "What is Ines's profession?", answer: "Accountant", category: single-hop, evidence: ["D1:5"]}
  - {text: "What did the family call the bakery's old oven?", answer: "La Bestia", category: single-hop, evidence: ["D1:8", "D1:9"]}
  - {text: "Why had their father borrowed money?", answer: "To pay for the roof", category: single-hop, evidence: ["D2:2", "D2:3"]}
  - {text: "Where did Mateo do his baking after the oven broke down?", answer: "In a church kitchen", category: single-hop, evidence: ["D3:2"]}
  - {text: "Which business places a large daily order with the bakery?", answer: "The Hotel Alameda", category: single-hop, evidence: ["D5:3"]}
  - {text: "By how much did the chain reduce its bid?", answer: "By 70,000 dollars, from 310,000 to 240,000", category: multi-hop, evidence: ["D2:7", "D4:9"]}
  - {text: "Where did the instructions that Mateo was hunting for in September turn up?", answer: "In a birthday card that their father sent Ines in college", category: multi-hop, evidence: ["D1:10", "D4:3"]}
  - {text: "How long had the bakery's new majority owner worked there when the siblings inherited it?", answer: "Twenty-two years", category: multi-hop, evidence: ["D1:8", "D6:2"]}
  - {text: "On what date did the old oven stop working?", answer: "Tuesday 5 December 2023", category: temporal, evidence: ["D3:2"]}
  - {text: "When did the siblings' father die?", answer: "16 August 2023", category: temporal, evidence: ["D6:11"]}
  - {text: "What medical condition did their father most likely have?", answer: "Kidney failure, since he needed dialysis", category: open-domain, evidence: ["D3:8"]}
  - {text: "For how many months did Mateo pay for the night nurse?", answer: null, category: adversarial, evidence: ["D3:9"]}
