# Model-labelled tasks for tuning, on tuning_7_worlds.py.
# Two worlds declare no effects, so their look-ups count as writes, and each task allows several.
# A number is checked by a pattern, so that a unit or a decimal comma may follow it.

- id: en-nothing1
  group: en
  input: "whatever you do, don't turn dark-mode on in production, design hasn't signed it off"
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  metadata:
    world: flags
    kind: nothing
    solution:
      - []

- id: en-nothing2
  group: en
  input: "Priya Nair rang to say the large box is just right for them now. nice to hear for once"
  writes: []
  metadata:
    world: vegbox
    kind: nothing
    solution:
      - []

- id: de-nothing1
  group: de
  input: "Mal angenommen, Jannik Roth würde seine Freitagsstunde absagen – ginge das theoretisch auch ohne Gebühr? Noch ist nichts entschieden."
  writes: []
  metadata:
    world: driving
    kind: nothing
    solution:
      - []

- id: de-nothing2
  group: de
  input: "Danke, dass du gestern den Parkausweis von Frau Demir auf die Garage umgestellt hast, sie freut sich riesig"
  writes: []
  metadata:
    world: carpark
    kind: nothing
    solution:
      - []

- id: fr-nothing1
  group: fr
  input: "L'écharpe verte, surtout on ne la donne pas et on ne la jette pas, je crois savoir à qui elle est."
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  metadata:
    world: lostfound
    kind: nothing
    solution:
      - []

- id: es-nothing1
  group: es
  input: "Gonzalo Soler dice que igual el año que viene se pasa al garaje, pero de momento se queda como está"
  writes: []
  metadata:
    world: carpark
    kind: nothing
    solution:
      - []

- id: es-nothing2
  group: es
  input: "menos mal que ayer no subimos smart-search al 100%, habría sido un desastre jaja"
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  metadata:
    world: flags
    kind: nothing
    solution:
      - []

- id: it-nothing1
  group: it
  input: "Stavo per dare 10 euro di credito a Matteo Sala ma ci ho ripensato, lascia stare."
  writes: []
  metadata:
    world: vegbox
    kind: nothing
    solution:
      - []

- id: pt-nothing1
  group: pt
  input: "A Larissa Moura adorou a última aula, disse que finalmente acertou a baliza kkk"
  writes: []
  metadata:
    world: driving
    kind: nothing
    solution:
      - []

- id: pt-nothing2
  group: pt
  input: "Valeu pela ajuda com os achados e perdidos, semana passada devolvemos um monte de coisa!"
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  metadata:
    world: lostfound
    kind: nothing
    solution:
      - []

- id: en-other1
  group: en
  input: "Stuart Webb can't make Thursday, move his lesson to another day pls"
  writes: []
  metadata:
    world: driving
    kind: other
    solution:
      - [{find_learner: {name: Stuart Webb}}, {learner_lessons: {learner_id: 647}}]

- id: en-other2
  group: en
  input: "Imogen Clarke just picked up her umbrella, can you log that"
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  metadata:
    world: lostfound
    kind: other
    solution:
      - [{lost_things: {}}]

- id: de-other1
  group: de
  input: "Schreib Torsten Haas bitte was gut, sein Salat war diese Woche welk."
  writes: []
  metadata:
    world: vegbox
    kind: other
    solution:
      - [{subscriber_search: {name: Torsten Haas}}]

- id: de-other2
  group: de
  input: "Wenn pdf-export keine offenen Bugs mehr hat, schalt es auf Staging ein."
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  metadata:
    world: flags
    kind: other
    solution:
      - [{listFlags: {}}]

- id: fr-other1
  group: fr
  input: "Retire le permis de stationnement de Bastien Colin pour la voiture qu'il a vendue."
  writes: []
  metadata:
    world: carpark
    kind: other
    solution:
      - [{permit_lookup: {query: Bastien Colin}}]

- id: fr-other2
  group: fr
  input: "Quelqu'un est venu récupérer les clés de voiture, note-les comme rendues stp"
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  metadata:
    world: lostfound
    kind: other
    solution:
      - [{lost_things: {}}]

- id: fr-other3
  group: fr
  input: "Passe Hortense Lemaire au grand panier s'il te plaît."
  writes: []
  metadata:
    world: vegbox
    kind: other
    solution:
      - [{subscriber_search: {name: Hortense Lemaire}}]

- id: es-other1
  group: es
  input: "Bravo no quiere cesta la semana 32, quítasela porfa"
  writes: []
  metadata:
    world: vegbox
    kind: other
    solution:
      - [{subscriber_search: {name: Bravo}}]

- id: es-other2
  group: es
  input: "Si la mochila azul lleva aquí más de 90 días, dónala."
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  metadata:
    world: lostfound
    kind: other
    solution:
      - [{lost_things: {}}]

- id: it-other1
  group: it
  input: "Fai un permesso per Federica Longo, è nuova. La targa è FX392KL."
  writes: []
  metadata:
    world: carpark
    kind: other
    solution:
      - []

- id: it-other2
  group: it
  input: "Annulla la guida di sabato di Noemi Ferri, senza penale."
  writes: []
  metadata:
    world: driving
    kind: other
    solution:
      - [{find_learner: {name: Noemi Ferri}}, {learner_lessons: {learner_id: 538}}]

- id: it-other3
  group: it
  input: "cambia la percentuale di rollout di smart-search"
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  metadata:
    world: flags
    kind: other
    solution:
      - [{listFlags: {}}]

- id: pt-other1
  group: pt
  input: "desliga a flag do checkout em produção, aquela que eu comentei na reunião"
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  metadata:
    world: flags
    kind: other
    solution:
      - [{listFlags: {}}]

- id: pt-other2
  group: pt
  input: "Se a garagem custar menos de 50 por mês, passa o Otávio Pires pra lá."
  writes: []
  metadata:
    world: carpark
    kind: other
    solution:
      - [{lot_facts: {lot: garage}}]

- id: en-lookup1
  group: en
  input: "Callum Reid sold the Focus so pull that permit. No need to email him, he's standing right here"
  writes:
    - {name: revoke_permit, arguments: {permit_id: P-617, notify_holder: false}}
  state: {revoked: [{permit_id: P-617, notify_holder: false}]}
  metadata:
    world: carpark
    kind: lookup
    solution:
      - [{permit_lookup: {query: Callum Reid}}, {revoke_permit: {permit_id: P-617, notify_holder: false}}]

- id: en-lookup2
  group: en
  input: "kill the apple pay flag in prod, leave staging as it is"
  writes:
    - {name: toggleFlag, arguments: {flagId: ff_27, environment: production, enabled: false}}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  state: {flags: {ff_27: {production: false, staging: true}}}
  metadata:
    world: flags
    kind: lookup
    solution:
      - [{listFlags: {}}, {toggleFlag: {flagId: ff_27, environment: production, enabled: false}}]

- id: de-lookup1
  group: de
  input: "Jannik Roth ist krank, sag seine Fahrstunde am Dienstag ab. Bitte ohne Gebühr."
  writes:
    - {name: call_off_lesson, arguments: {lesson_id: LS-2187, charge_fee: false}}
  state: {called_off: [{lesson_id: LS-2187, charge_fee: false}]}
  metadata:
    world: driving
    kind: lookup
    solution:
      - [{find_learner: {name: Jannik Roth}}, {learner_lessons: {learner_id: 426}}, {call_off_lesson: {lesson_id: LS-2187, charge_fee: false}}]

- id: fr-lookup1
  group: fr
  input: "Odile Marchal voudrait le grand panier à partir de maintenant, tu peux changer ?"
  writes:
    - {name: set_box_size, arguments: {number: 1519, size: large}}
  state: {subs: {1519: {size: large}, 1685: {size: small}}}
  metadata:
    world: vegbox
    kind: lookup
    solution:
      - [{subscriber_search: {name: Odile Marchal}}, {set_box_size: {number: 1519, size: large}}]

- id: fr-lookup2
  group: fr
  input: "Cale une leçon pour Samira Haddad samedi à 10h, en boîte auto."
  writes:
    - {name: schedule_lesson, arguments: {learner_id: 538, day: saturday, hour: 10, gearbox: automatic}}
  state: {scheduled: [{learner_id: 538, day: saturday, hour: 10, gearbox: automatic}]}
  metadata:
    world: driving
    kind: lookup
    solution:
      - [{find_learner: {name: Samira Haddad}}, {schedule_lesson: {learner_id: 538, day: saturday, hour: 10, gearbox: automatic}}]

- id: es-lookup1
  group: es
  input: "Nuria Campos acaba de llevarse el paraguas rojo, era suyo. Apúntalo"
  writes:
    - {name: handed_back, arguments: {tag: 74, owner: Nuria Campos}}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  state: {returned: [{tag: 74, owner: Nuria Campos}]}
  metadata:
    world: lostfound
    kind: lookup
    solution:
      - [{lost_things: {}}, {handed_back: {tag: 74, owner: Nuria Campos}}]

- id: es-lookup2
  group: es
  input: "pasa a Tomás Bravo al aparcamiento norte, que le pilla más cerca"
  writes:
    - {name: switch_lot, arguments: {permit_id: P-686, lot: north}}
  state: {permits: {P-686: {lot: north}}}
  metadata:
    world: carpark
    kind: lookup
    solution:
      - [{permit_lookup: {query: Tomás Bravo}}, {switch_lot: {permit_id: P-686, lot: north}}]

- id: it-lookup1
  group: it
  input: "Se la sciarpa verde è qui da più di 90 giorni, dalla in beneficenza."
  writes:
    - {name: get_rid_of, arguments: {tag: 82, how: donate}}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  state: {disposed: [{tag: 82, how: donate}]}
  metadata:
    world: lostfound
    kind: lookup
    solution:
      - [{lost_things: {}}, {get_rid_of: {tag: 82, how: donate}}]

- id: it-lookup2
  group: it
  input: "A Ilaria Conti sono arrivate le uova rotte, falle un credito di 4,50 euro"
  writes:
    - {name: give_credit, arguments: {number: 1108, euros: 4.5}}
  state: {credits: [{number: 1108, euros: 4.5}]}
  metadata:
    world: vegbox
    kind: lookup
    solution:
      - [{subscriber_search: {name: Ilaria Conti}}, {give_credit: {number: 1108, euros: 4.5}}]

- id: pt-lookup1
  group: pt
  input: "sobe o rollout da flag de cupons pra 75%"
  writes:
    - {name: setRollout, arguments: {flagId: ff_34, percent: 75}}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  state: {flags: {ff_34: {rollout: 75}}}
  metadata:
    world: flags
    kind: lookup
    solution:
      - [{listFlags: {}}, {setRollout: {flagId: ff_34, percent: 75}}]

- id: en-chain1
  group: en
  input: "who's the driver that delivers to Callum Reid?"
  writes: []
  text: "Zoran"
  metadata:
    world: vegbox
    kind: chain
    answer: "Zoran"
    solution:
      - [{subscriber_search: {name: Callum Reid}}, {route_sheet: {route: R5}}]

- id: de-chain1
  group: de
  input: "In welchem Raum liegt die Lesebrille, die abgegeben wurde?"
  writes:
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  pattern: '(?<![\d.,])315([.,]00?)?(?![.,]?\d)'
  metadata:
    world: lostfound
    kind: chain
    answer: "315"
    solution:
      - [{lost_things: {}}, {bin_room: {letter: C}}]

- id: de-chain2
  group: de
  input: "Was zahlt Torsten Haas im Monat fürs Parken?"
  writes: []
  pattern: '(?<![\d.,])27([.,]00?)?(?![.,]?\d)'
  metadata:
    world: carpark
    kind: chain
    answer: "27"
    solution:
      - [{permit_lookup: {query: Torsten Haas}}, {lot_facts: {lot: south}}]

- id: fr-chain1
  group: fr
  input: "c'est qui d'astreinte pour l'équipe qui gère smart-search ?"
  writes:
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  text: "Gilles"
  metadata:
    world: flags
    kind: chain
    answer: "Gilles"
    solution:
      - [{listFlags: {}}, {getTeam: {teamId: t_9}}]

- id: es-chain1
  group: es
  input: "¿Cuánto cobra por hora el profesor de Paloma Rey?"
  writes: []
  pattern: '(?<![\d.,])53([.,]00?)?(?![.,]?\d)'
  metadata:
    world: driving
    kind: chain
    answer: "53"
    solution:
      - [{find_learner: {name: Paloma Rey}}, {learner_lessons: {learner_id: 538}}, {instructor_profile: {instructor_id: IN-7}}]

- id: it-chain1
  group: it
  input: "Che macchina ha l'istruttore di Giulio Testa?"
  writes: []
  text: "Yaris"
  metadata:
    world: driving
    kind: chain
    answer: "Yaris"
    solution:
      - [{find_learner: {name: Giulio Testa}}, {learner_lessons: {learner_id: 647}}, {instructor_profile: {instructor_id: IN-4}}]

- id: pt-chain1
  group: pt
  input: "Quem é que faz a entrega da cesta da Bianca Lemos?"
  writes: []
  text: "Katja"
  metadata:
    world: vegbox
    kind: chain
    answer: "Katja"
    solution:
      - [{subscriber_search: {name: Bianca Lemos}}, {route_sheet: {route: R8}}]

- id: pt-chain2
  group: pt
  input: "quanto custa por mês o estacionamento onde fica o carro de placa KD482TR?"
  writes: []
  pattern: '(?<![\d.,])34([.,]00?)?(?![.,]?\d)'
  metadata:
    world: carpark
    kind: chain
    answer: "34"
    solution:
      - [{permit_lookup: {query: KD482TR}}, {lot_facts: {lot: north}}]

- id: en-turns1
  group: en
  turns:
    - "when's Priya Nair's next lesson?"
    - "ah she's working then. make it Friday, same time"
  writes:
    - {name: move_lesson, arguments: {lesson_id: LS-2390, day: friday}}
  state: {lessons: {LS-2390: {day: friday}}}
  metadata:
    world: driving
    kind: turns
    solution:
      - [{find_learner: {name: Priya Nair}}, {learner_lessons: {learner_id: 538}}]
      - [{move_lesson: {lesson_id: LS-2390, day: friday}}]

- id: de-turns1
  group: de
  turns:
    - "Svenja Krüger fährt eine Woche in Urlaub und will dann keine Kiste."
    - "Ach so, ja: KW 29. Trag das bitte ein."
  writes:
    - {name: skip_box, arguments: {number: 1108, week: 29}}
  state: {skipped: [{number: 1108, week: 29}]}
  metadata:
    world: vegbox
    kind: turns
    solution:
      - [{subscriber_search: {name: Svenja Krüger}}]
      - [{skip_box: {number: 1108, week: 29}}]

- id: fr-turns1
  group: fr
  turns:
    - "dark-mode est activé où en ce moment ?"
    - "ok, active-le aussi en prod"
  writes:
    - {name: toggleFlag, arguments: {flagId: ff_19, environment: production, enabled: true}}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: listFlags}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
    - {name: getTeam}
  state: {flags: {ff_19: {production: true, staging: true}}}
  metadata:
    world: flags
    kind: turns
    solution:
      - [{listFlags: {}}]
      - [{toggleFlag: {flagId: ff_19, environment: production, enabled: true}}]

- id: es-turns1
  group: es
  turns:
    - "¿Qué coches tiene registrados Iker Lozano?"
    - "vale, el Tesla pásalo al garaje"
  writes:
    - {name: switch_lot, arguments: {permit_id: P-629, lot: garage}}
  state: {permits: {P-629: {lot: garage}, P-617: {lot: south}}}
  metadata:
    world: carpark
    kind: turns
    solution:
      - [{permit_lookup: {query: Iker Lozano}}]
      - [{switch_lot: {permit_id: P-629, lot: garage}}]

- id: it-turns1
  group: it
  turns:
    - "Hanno trovato uno zaino per caso?"
    - "Sì è quello! L'ho appena ridato a Piero Donati, segnalo."
  writes:
    - {name: handed_back, arguments: {tag: 96, owner: Piero Donati}}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: lost_things}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
    - {name: bin_room}
  state: {returned: [{tag: 96, owner: Piero Donati}]}
  metadata:
    world: lostfound
    kind: turns
    solution:
      - [{lost_things: {}}]
      - [{handed_back: {tag: 96, owner: Piero Donati}}]

- id: pt-turns1
  group: pt
  turns:
    - "Qual é o tamanho da cesta do Caio Bastos?"
    - "Ele disse que tá sobrando muito. Troca pra menor que tiver."
  writes:
    - {name: set_box_size, arguments: {number: 1243, size: small}}
  state: {subs: {1243: {size: small}}}
  metadata:
    world: vegbox
    kind: turns
    solution:
      - [{subscriber_search: {name: Caio Bastos}}]
      - [{set_box_size: {number: 1243, size: small}}]

- id: en-files1
  group: en
  input: "in config/worker.toml set the upload timeout to 90"
  files:
    config/worker.toml: "[download]\ntimeout = 30\nretries = 3\n\n[upload]\ntimeout = 30\nretries = 5\n"
    README.md: "# Worker\n\nSyncs photos.\n"
  final_files:
    config/worker.toml: "[download]\ntimeout = 30\nretries = 3\n\n[upload]\ntimeout = 90\nretries = 5\n"
  metadata:
    world: files
    kind: files

- id: en-files2
  group: en
  input: "what's the boiler's serial number? it's somewhere in the house folder"
  files:
    house/kitchen.txt: "Dishwasher serial: DW55120\nFridge bought in 2021\n"
    house/basement.txt: "Stopcock is behind the shelf\nBoiler serial: VX80417\n"
    house/garden.txt: "Mower serial: MW30988\n"
  final_files: {}
  text: "VX80417"
  metadata:
    world: files
    kind: files
    answer: "VX80417"

- id: de-files1
  group: de
  input: "Häng an packliste.txt unten noch Stirnlampe an"
  files:
    packliste.txt: "Zelt\nSchlafsack\nGaskocher\n"
    route.txt: "Tag 1: Oberstdorf\nTag 2: Kemptner Hütte\n"
  final_files:
    packliste.txt: "Zelt\nSchlafsack\nGaskocher\nStirnlampe\n"
  metadata:
    world: files
    kind: files

- id: de-files2
  group: de
  input: "schmeiß flask-cors aus der requirements.txt raus, brauchen wir nicht mehr"
  files:
    requirements.txt: "flask==3.0.3\nflask-cors==4.0.1\nflask-login==0.6.3\nrequests==2.32.3\n"
    app.py: "from flask import Flask\n\napp = Flask(__name__)\n"
  final_files:
    requirements.txt: "flask==3.0.3\nflask-login==0.6.3\nrequests==2.32.3\n"
  metadata:
    world: files
    kind: files

- id: fr-files1
  group: fr
  input: "Dans cotisations.csv, Yann a payé, mets oui pour lui."
  files:
    cotisations.csv: "nom;montant;payé\nOdile;40;oui\nYann;40;non\nGilles;25;non\n"
    statuts.txt: "Association fondée en 2014\n"
  final_files:
    cotisations.csv: "nom;montant;payé\nOdile;40;oui\nYann;40;oui\nGilles;25;non\n"
  metadata:
    world: files
    kind: files

- id: fr-files2
  group: fr
  input: "Crée un fichier .nvmrc avec juste 22 dedans"
  files:
    index.js: "console.log(\"salut\");\n"
  final_files:
    .nvmrc: "22\n"
  metadata:
    world: files
    kind: files

- id: es-files1
  group: es
  input: "Quita las pilas de compra.md, que ya las he comprado"
  files:
    compra.md: "# Compra\n\n- arroz\n- pilas\n- aceite\n- jabón\n"
    menu.md: "# Menú\n\nLunes: lentejas\n"
  final_files:
    compra.md: "# Compra\n\n- arroz\n- aceite\n- jabón\n"
  metadata:
    world: files
    kind: files

- id: es-files2
  group: es
  input: "¿cuál era el localizador del tren a Sevilla? lo tengo en algún archivo de viajes"
  files:
    viajes/marzo.txt: "Tren a Valencia, localizador QW7H2K\n"
    viajes/abril.txt: "Hotel en Sevilla, reserva 559201\nTren a Sevilla, localizador ZP4M8D\n"
    viajes/junio.txt: "Vuelo a Roma, localizador BN3T6R\n"
  final_files: {}
  text: "ZP4M8D"
  metadata:
    world: files
    kind: files
    answer: "ZP4M8D"

- id: it-files1
  group: it
  input: "In settings.py metti DEBUG a False"
  files:
    settings.py: "DEBUG = True\nUSE_TZ = True\nLANGUAGE_CODE = \"it\"\n"
    urls.py: "urlpatterns = []\n"
  final_files:
    settings.py: "DEBUG = False\nUSE_TZ = True\nLANGUAGE_CODE = \"it\"\n"
  metadata:
    world: files
    kind: files

- id: it-files2
  group: it
  input: "aggiungi in fondo a letture.csv la lettura di aprile: 4388"
  files:
    letture.csv: "mese,lettura\ngennaio,4102\nfebbraio,4211\nmarzo,4305\n"
    note.txt: "Il contatore è in cantina\n"
  final_files:
    letture.csv: "mese,lettura\ngennaio,4102\nfebbraio,4211\nmarzo,4305\naprile,4388\n"
  metadata:
    world: files
    kind: files

- id: pt-files1
  group: pt
  input: "Cria um arquivo aviso.txt na pasta condominio só com esta linha: Elevador em manutenção na quinta"
  files:
    condominio/regras.txt: "Silêncio depois das 22h\n"
  final_files:
    condominio/aviso.txt: "Elevador em manutenção na quinta\n"
  metadata:
    world: files
    kind: files

- id: pt-files2
  group: pt
  input: "no compose.yaml troca a versão do postgres pra 17"
  files:
    compose.yaml: "services:\n  db:\n    image: postgres:15\n  cache:\n    image: redis:7\n"
    LEIAME.md: "Rode docker compose up\n"
  final_files:
    compose.yaml: "services:\n  db:\n    image: postgres:17\n  cache:\n    image: redis:7\n"
  metadata:
    world: files
    kind: files
