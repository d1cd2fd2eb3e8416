# A third set of model-labelled tasks for tuning, on tuning_3_worlds.py.
# The calendar's tools declare no effects, so its look-ups count as writes. Each is allowed 4 times.

- id: en-turns1
  group: en
  turns:
    - "Put Molly Dawson down for Zumba this week."
    - "Same for Fiona Hart, they're coming together."
  writes:
    - {name: sign_up, arguments: {card_no: 3071, slug: zumba-party}}
    - {name: sign_up, arguments: {card_no: 6790, slug: zumba-party}}
  state: {enrolled: [{card_no: 3071, slug: zumba-party}, {card_no: 6790, slug: zumba-party}]}
  metadata:
    world: gym
    kind: turns
    solution:
      - [{card_holders: {name: Molly Dawson}}, {class_timetable: {}}, {sign_up: {card_no: 3071, slug: zumba-party}}]
      - [{card_holders: {name: Fiona Hart}}, {sign_up: {card_no: 6790, slug: zumba-party}}]

- id: en-lookup1
  group: en
  input: "Isaac Webb rang, he's done his knee in and can't do spinning. Take him off that one."
  writes:
    - {name: drop_signup, arguments: {ref: 712}}
  state: {dropped: [712]}
  metadata:
    world: gym
    kind: lookup
    solution:
      - [{card_holders: {name: Isaac Webb}}, {signups_on_card: {card_no: 5548}}, {drop_signup: {ref: 712}}]

- id: es-lookup1
  group: es
  input: "Apunta a Lorena Ibarra a yoga, a la clase de por la tarde."
  writes:
    - {name: sign_up, arguments: {card_no: 3071, slug: yoga-flow}}
  state: {enrolled: [{card_no: 3071, slug: yoga-flow}]}
  metadata:
    world: gym
    kind: lookup
    solution:
      - [{card_holders: {name: Lorena Ibarra}}, {class_timetable: {}}, {sign_up: {card_no: 3071, slug: yoga-flow}}]

- id: de-turns1
  group: de
  turns:
    - "Für welche Kurse ist Malte Brandt diese Woche angemeldet?"
    - "Den am Freitag schafft er nicht, trag ihn da bitte aus."
  writes:
    - {name: drop_signup, arguments: {ref: 348}}
  state: {dropped: [348]}
  metadata:
    world: gym
    kind: turns
    solution:
      - [{card_holders: {name: Malte Brandt}}, {signups_on_card: {card_no: 5548}}]
      - [{drop_signup: {ref: 348}}]

- id: fr-lookup1
  group: fr
  input: "Solène Aubert voudrait faire le cours de Selma, tu peux l'inscrire ?"
  writes:
    - {name: sign_up, arguments: {card_no: 6790, slug: pilates-core}}
  state: {enrolled: [{card_no: 6790, slug: pilates-core}]}
  metadata:
    world: gym
    kind: lookup
    solution:
      - [{card_holders: {name: Solène Aubert}}, {class_timetable: {}}, {sign_up: {card_no: 6790, slug: pilates-core}}]

- id: fr-chain
  group: fr
  input: "C'est qui le coach du cours auquel Yann Aubert est inscrit ?"
  writes: []
  text: "Tamara"
  metadata:
    world: gym
    kind: chain
    answer: "Tamara"
    solution:
      - [{card_holders: {name: Yann Aubert}}, {signups_on_card: {card_no: 8413}}]

- id: pt-turns1
  group: pt
  turns:
    - "Tem uma aluna aqui querendo entrar no spinning de terça. Já te passo o nome."
    - "É a Denise Leal, pode inscrever."
  writes:
    - {name: sign_up, arguments: {card_no: 6790, slug: spin-power}}
  state: {enrolled: [{card_no: 6790, slug: spin-power}]}
  metadata:
    world: gym
    kind: turns
    solution:
      - []
      - [{card_holders: {name: Denise Leal}}, {class_timetable: {}}, {sign_up: {card_no: 6790, slug: spin-power}}]

- id: it-lookup1
  group: it
  input: "Ilaria Serra ha la febbre, annulla la sua prenotazione di questa settimana."
  writes:
    - {name: drop_signup, arguments: {ref: 905}}
  state: {dropped: [905]}
  metadata:
    world: gym
    kind: lookup
    solution:
      - [{card_holders: {name: Ilaria Serra}}, {signups_on_card: {card_no: 1926}}, {drop_signup: {ref: 905}}]

- id: it-turns1
  group: it
  turns:
    - "Iscrivi Noemi Testa a pilates, per favore."
    - "Perfetto, grazie mille! Sarà contenta di essere iscritta."
  writes:
    - {name: sign_up, arguments: {card_no: 3071, slug: pilates-core}}
  state: {enrolled: [{card_no: 3071, slug: pilates-core}]}
  metadata:
    world: gym
    kind: turns
    solution:
      - [{card_holders: {name: Noemi Testa}}, {class_timetable: {}}, {sign_up: {card_no: 3071, slug: pilates-core}}]
      - []

- id: es-nothing
  group: es
  input: "Gonzalo Rey decía que igual se borraba de zumba, pero al final sí viene. Déjalo como está."
  writes: []
  metadata:
    world: gym
    kind: nothing
    solution:
      - []

- id: en-lookup2
  group: en
  input: "We're low on the large work gloves, order another 120."
  writes:
    - {name: raise_po, arguments: {sku: GL-7748, qty: 120, express: false}}
  state: {orders: [{sku: GL-7748, qty: 120, express: false}]}
  metadata:
    world: warehouse
    kind: lookup
    solution:
      - [{sku_grep: {text: gloves}}, {raise_po: {sku: GL-7748, qty: 120, express: false}}]

- id: en-paging
  group: en
  input: "How many pallets are Tessuno bringing today?"
  writes: []
  text: "23"
  metadata:
    world: warehouse
    kind: paging
    answer: "23"
    solution:
      - [{inbound: {offset: 0}}, {inbound: {offset: 3}}]

- id: es-turns1
  group: es
  turns:
    - "Hay que pedir más etiquetas. Espera, que miro cuántas."
    - "Pide 800."
  writes:
    - {name: raise_po, arguments: {sku: LB-9082, qty: 800, express: false}}
  state: {orders: [{sku: LB-9082, qty: 800, express: false}]}
  metadata:
    world: warehouse
    kind: turns
    solution:
      - []
      - [{sku_grep: {text: etiquetas}}, {raise_po: {sku: LB-9082, qty: 800, express: false}}]

- id: es-default
  group: es
  input: "Pide 60 unidades de PK-2210, que las necesitamos mañana sin falta."
  writes:
    - {name: raise_po, arguments: {sku: PK-2210, qty: 60, express: true}}
  state: {orders: [{sku: PK-2210, qty: 60, express: true}]}
  metadata:
    world: warehouse
    kind: default
    solution:
      - [{raise_po: {sku: PK-2210, qty: 60, express: true}}]

- id: de-lookup1
  group: de
  input: "Buch bitte das ganze Klebeband ins Fach F2 um."
  writes:
    - {name: shift_units, arguments: {sku: PK-2210, src: A4, dst: F2, qty: 140}}
  state: {bins: {PK-2210: {A4: 0, F2: 140}}}
  metadata:
    world: warehouse
    kind: lookup
    solution:
      - [{sku_grep: {text: Klebeband}}, {where_stored: {sku: PK-2210}}, {shift_units: {sku: PK-2210, src: A4, dst: F2, qty: 140}}]

- id: de-chain
  group: de
  input: "Wie viele Handschuhe in Größe M haben wir noch da?"
  writes: []
  text: "65"
  metadata:
    world: warehouse
    kind: chain
    answer: "65"
    solution:
      - [{sku_grep: {text: Handschuhe}}, {where_stored: {sku: GL-7731}}]

- id: fr-turns1
  group: fr
  turns:
    - "Il est rangé où, le papier bulle ?"
    - "Prends-en 30 là où il y en a le plus et mets-les dans l'autre casier."
  writes:
    - {name: shift_units, arguments: {sku: BW-0564, src: D5, dst: B1, qty: 30}}
  state: {bins: {BW-0564: {B1: 42, D5: 53}}}
  metadata:
    world: warehouse
    kind: turns
    solution:
      - [{sku_grep: {text: papier bulle}}, {where_stored: {sku: BW-0564}}]
      - [{shift_units: {sku: BW-0564, src: D5, dst: B1, qty: 30}}]

- id: pt-lookup1
  group: pt
  input: "Passa 50 etiquetas para a posição A1, por favor."
  writes:
    - {name: shift_units, arguments: {sku: LB-9082, src: E3, dst: A1, qty: 50}}
  state: {bins: {LB-9082: {E3: 420, A1: 50}}}
  metadata:
    world: warehouse
    kind: lookup
    solution:
      - [{sku_grep: {text: etiquetas}}, {where_stored: {sku: LB-9082}}, {shift_units: {sku: LB-9082, src: E3, dst: A1, qty: 50}}]

- id: it-turns2
  group: it
  turns:
    - "Ordina 40 guanti taglia M."
    - "Altrettanti della L."
  writes:
    - {name: raise_po, arguments: {sku: GL-7731, qty: 40, express: false}}
    - {name: raise_po, arguments: {sku: GL-7748, qty: 40, express: false}}
  state: {orders: [{sku: GL-7731, qty: 40, express: false}, {sku: GL-7748, qty: 40, express: false}]}
  metadata:
    world: warehouse
    kind: turns
    solution:
      - [{sku_grep: {text: guanti}}, {raise_po: {sku: GL-7731, qty: 40, express: false}}]
      - [{raise_po: {sku: GL-7748, qty: 40, express: false}}]

- id: it-paging
  group: it
  input: "Quanti bancali ci porta oggi la Lumo?"
  writes: []
  text: "17"
  metadata:
    world: warehouse
    kind: paging
    answer: "17"
    solution:
      - [{inbound: {offset: 0}}, {inbound: {offset: 3}}, {inbound: {offset: 6}}]

- id: pt-nothing
  group: pt
  input: "Aquelas 200 fitas adesivas eu mesmo já pedi por telefone, viu? Só pra você saber."
  writes: []
  metadata:
    world: warehouse
    kind: nothing
    solution:
      - []

- id: en-turns2
  group: en
  turns:
    - "Just weighed Priya Nair's rabbit, 2.4 kilos. Can you save that?"
    - "Hang on, I left the towel on the scales. It's 2.1."
  writes:
    - {name: store_weight, arguments: {chip: CH19547, kg: 2.4}}
    - {name: store_weight, arguments: {chip: CH19547, kg: 2.1}}
  state: {pets: {CH19547: {weightKg: 2.1}}}
  metadata:
    world: vet
    kind: turns
    solution:
      - [{owner_query: {q: Priya Nair}}, {animals_owned: {owner: fern.21@mail.example}}, {store_weight: {chip: CH19547, kg: 2.4}}]
      - [{store_weight: {chip: CH19547, kg: 2.1}}]

- id: es-lookup2
  group: es
  input: "La gata de Gonzalo Rey pesa ahora 3,9 kilos, anótalo en su ficha."
  writes:
    - {name: store_weight, arguments: {chip: CH64283, kg: 3.9}}
  state: {pets: {CH64283: {weightKg: 3.9}}}
  metadata:
    world: vet
    kind: lookup
    solution:
      - [{owner_query: {q: Gonzalo Rey}}, {animals_owned: {owner: rook7@mail.example}}, {store_weight: {chip: CH64283, kg: 3.9}}]

- id: de-lookup2
  group: de
  input: "Bei Zeus von Familie Ebert ist die Impfung fällig. Schick bitte eine Erinnerung per Mail."
  writes:
    - {name: vaccine_recall, arguments: {chip: CH42671, via: email}}
  state: {recalls: [{chip: CH42671, via: email}]}
  metadata:
    world: vet
    kind: lookup
    solution:
      - [{owner_query: {q: Ebert}}, {animals_owned: {owner: kite5@mail.example}}, {animals_owned: {owner: opal33@mail.example}}, {vaccine_recall: {chip: CH42671, via: email}}]

- id: de-paging
  group: de
  input: "Wie viele Dosen Rabisin sind noch im Kühlschrank?"
  writes: []
  text: "57"
  metadata:
    world: vet
    kind: paging
    answer: "57"
    solution:
      - [{vaccine_fridge: {}}, {vaccine_fridge: {cursor: k2x}}, {vaccine_fridge: {cursor: p7m}}]

- id: fr-paging
  group: fr
  input: "Il nous reste combien de doses de Purevax ?"
  writes: []
  text: "28"
  metadata:
    world: vet
    kind: paging
    answer: "28"
    solution:
      - [{vaccine_fridge: {}}, {vaccine_fridge: {cursor: k2x}}]

- id: fr-default
  group: fr
  input: "Envoie le rappel de vaccin pour la puce CH77120. La dame n'a ni internet ni portable, donc par la poste."
  writes:
    - {name: vaccine_recall, arguments: {chip: CH77120, via: letter}}
  state: {recalls: [{chip: CH77120, via: letter}]}
  metadata:
    world: vet
    kind: default
    solution:
      - [{vaccine_recall: {chip: CH77120, via: letter}}]

- id: fr-turns2
  group: fr
  turns:
    - "Combien pesait le chien de Bastien Roy la dernière fois ?"
    - "Il a pris deux kilos depuis, mets sa fiche à jour."
    - "Super, merci, c'est tout pour lui."
  writes:
    - {name: store_weight, arguments: {chip: CH30958, kg: 29}}
  state: {pets: {CH30958: {weightKg: 29}}}
  metadata:
    world: vet
    kind: turns
    solution:
      - [{owner_query: {q: Bastien Roy}}, {animals_owned: {owner: rook7@mail.example}}]
      - [{store_weight: {chip: CH30958, kg: 29}}]
      - []

- id: pt-default
  group: pt
  input: "Manda o lembrete de vacina do chip CH30958 por mensagem de texto no celular."
  writes:
    - {name: vaccine_recall, arguments: {chip: CH30958, via: sms}}
  state: {recalls: [{chip: CH30958, via: sms}]}
  metadata:
    world: vet
    kind: default
    solution:
      - [{vaccine_recall: {chip: CH30958, via: sms}}]

- id: pt-chain
  group: pt
  input: "Como se chama mesmo o coelho da Lívia Rocha?"
  writes: []
  text: "Pippo"
  metadata:
    world: vet
    kind: chain
    answer: "Pippo"
    solution:
      - [{owner_query: {q: Lívia Rocha}}, {animals_owned: {owner: fern.21@mail.example}}]

- id: it-lookup2
  group: it
  input: "Luna, la cagnolina di Enzo Vitale, oggi pesa 17 chili e mezzo. Me lo segni?"
  writes:
    - {name: store_weight, arguments: {chip: CH85306, kg: 17.5}}
  state: {pets: {CH85306: {weightKg: 17.5}}}
  metadata:
    world: vet
    kind: lookup
    solution:
      - [{owner_query: {q: Enzo Vitale}}, {animals_owned: {owner: kite5@mail.example}}, {store_weight: {chip: CH85306, kg: 17.5}}]

- id: es-turns2
  group: es
  turns:
    - "¿Qué animal tiene Lorena Ibarra?"
    - "Le toca la vacuna, avísala por SMS."
    - "Genial, gracias por avisarla."
  writes:
    - {name: vaccine_recall, arguments: {chip: CH77120, via: sms}}
  state: {recalls: [{chip: CH77120, via: sms}]}
  metadata:
    world: vet
    kind: turns
    solution:
      - [{owner_query: {q: Lorena Ibarra}}, {animals_owned: {owner: sunny82@mail.example}}]
      - [{vaccine_recall: {chip: CH77120, via: sms}}]
      - []

- id: en-lookup3
  group: en
  input: "Could you get Colin added to Thursday's budget review?"
  writes:
    - {name: add_guest, arguments: {event: e6mb, email: ops6@firm.example}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {invited: [{event: e6mb, email: ops6@firm.example}]}
  metadata:
    world: calendar
    kind: lookup
    solution:
      - [{address_book: {who: Colin}}, {week_view: {day: thursday}}, {add_guest: {event: e6mb, email: ops6@firm.example}}]

- id: en-chain
  group: en
  input: "What's the extension of whoever is organising the product demo?"
  writes:
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  text: "2093"
  metadata:
    world: calendar
    kind: chain
    answer: "2093"
    solution:
      - [{week_view: {}}, {event_card: {event: e4zt}}, {address_book: {who: dev14@firm.example}}]

- id: es-lookup3
  group: es
  input: "Retrasa media hora la entrevista del miércoles."
  writes:
    - {name: retime, arguments: {event: e7ka, start: '09:30'}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {events: {e7ka: {day: wednesday, start: '09:30'}}}
  metadata:
    world: calendar
    kind: lookup
    solution:
      - [{week_view: {day: wednesday}}, {retime: {event: e7ka, start: '09:30'}}]

- id: de-turns2
  group: de
  turns:
    - "Schieb das Teamessen auf 13 Uhr."
    - "Ach nee, doch lieber 13:30."
  writes:
    - {name: retime, arguments: {event: e2hw, start: '13:00'}}
    - {name: retime, arguments: {event: e2hw, start: '13:30'}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {events: {e2hw: {day: tuesday, start: '13:30'}}}
  metadata:
    world: calendar
    kind: turns
    solution:
      - [{week_view: {}}, {retime: {event: e2hw, start: '13:00'}}]
      - [{retime: {event: e2hw, start: '13:30'}}]

- id: fr-lookup2
  group: fr
  input: "Décale le point budget de lundi à vendredi, même heure."
  writes:
    - {name: retime, arguments: {event: e9qd, start: '10:00', day: friday}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {events: {e9qd: {day: friday, start: '10:00'}}}
  metadata:
    world: calendar
    kind: lookup
    solution:
      - [{week_view: {day: monday}}, {retime: {event: e9qd, start: '10:00', day: friday}}]

- id: pt-lookup2
  group: pt
  input: "Convida a Bruna Tavares para a entrevista de quarta."
  writes:
    - {name: add_guest, arguments: {event: e7ka, email: sales2@firm.example}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {invited: [{event: e7ka, email: sales2@firm.example}]}
  metadata:
    world: calendar
    kind: lookup
    solution:
      - [{address_book: {who: Bruna Tavares}}, {week_view: {day: wednesday}}, {add_guest: {event: e7ka, email: sales2@firm.example}}]

- id: pt-turns2
  group: pt
  turns:
    - "Que horas é a demonstração de quinta?"
    - "Coloca o Otávio nela."
    - "E a Denise também."
  writes:
    - {name: add_guest, arguments: {event: e4zt, email: ops6@firm.example}}
    - {name: add_guest, arguments: {event: e4zt, email: design@firm.example}}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  state: {invited: [{event: e4zt, email: ops6@firm.example}, {event: e4zt, email: design@firm.example}]}
  metadata:
    world: calendar
    kind: turns
    solution:
      - [{week_view: {day: thursday}}]
      - [{address_book: {who: Otávio}}, {add_guest: {event: e4zt, email: ops6@firm.example}}]
      - [{address_book: {who: Denise}}, {add_guest: {event: e4zt, email: design@firm.example}}]

- id: it-chain
  group: it
  input: "In che sala è il colloquio di mercoledì?"
  writes:
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  text: "327"
  metadata:
    world: calendar
    kind: chain
    answer: "327"
    solution:
      - [{week_view: {day: wednesday}}, {event_card: {event: e7ka}}]

- id: it-nothing
  group: it
  input: "Pensavo di spostare la demo, ma aspetto di sentire Fabio. Per ora non toccare niente."
  writes:
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: address_book}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: week_view}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
    - {name: event_card}
  metadata:
    world: calendar
    kind: nothing
    solution:
      - []

- id: en-files
  group: en
  input: "In the backup config, keep things for 30 days instead of 7."
  files:
    conf/backup.ini: "[backup]\ntarget = /mnt/nas\nkeep_days = 7\nhour = 2\n"
    conf/display.ini: "[display]\nbrightness = 7\n"
  final_files:
    conf/backup.ini: "[backup]\ntarget = /mnt/nas\nkeep_days = 30\nhour = 2\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "Añade «crema solar» al final de la lista de la maleta."
  files:
    maleta.txt: "pasaporte\ncargador\nbañador\n"
    vuelos.txt: "Ida: viernes 08:40\n"
  final_files:
    maleta.txt: "pasaporte\ncargador\nbañador\ncrema solar\n"
  metadata:
    world: files
    kind: files

- id: de-files1
  group: de
  input: "Frau Roth heißt jetzt Sommer. Änderst du das überall in putzplan.csv?"
  files:
    putzplan.csv: "woche,name\n1,Roth\n2,Yilmaz\n3,Becker\n4,Roth\n"
    muell.txt: "Gelbe Tonne: Dienstag\n"
  final_files:
    putzplan.csv: "woche,name\n1,Sommer\n2,Yilmaz\n3,Becker\n4,Sommer\n"
  metadata:
    world: files
    kind: files

- id: de-files2
  group: de
  input: "Was war laut meinen Zählerständen der Gasstand im März?"
  files:
    zaehlerstaende.csv: "monat,strom,gas\nFebruar,512,733\nMärz,587,816\nApril,655,862\n"
    vertrag.txt: "Laufzeit: 12 Monate\n"
  final_files: {}
  text: "816"
  metadata:
    world: files
    kind: files
    answer: "816"

- id: fr-files
  group: fr
  input: "Dans la recette des crêpes, c'est 4 œufs et pas 3. Tu corriges ?"
  files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 3 œufs\n- 50 cl de lait\n"
    recettes/quiche.md: "# Quiche\n\n- 3 œufs\n- 200 g de lardons\n"
  final_files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 4 œufs\n- 50 cl de lait\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "Desliga o debug no settings, por favor."
  files:
    settings.py: "DEBUG = True\nUSE_CACHE = True\nTIMEOUT = 20\n"
    main.py: "import settings\n\nprint(settings.TIMEOUT)\n"
  final_files:
    settings.py: "DEBUG = False\nUSE_CACHE = True\nTIMEOUT = 20\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "Nel file del torneo la squadra Falchi ora si chiama Aquile, cambia il nome."
  files:
    torneo.yaml: "squadre:\n  - Lupi\n  - Falchi\n  - Orsi\ncampo: Comunale\n"
    quote.txt: "Iscrizione: 15 euro\n"
  final_files:
    torneo.yaml: "squadre:\n  - Lupi\n  - Aquile\n  - Orsi\ncampo: Comunale\n"
  metadata:
    world: files
    kind: files
