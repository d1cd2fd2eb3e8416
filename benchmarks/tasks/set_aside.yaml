# Model-labelled tasks that are set aside, on set_aside_worlds.py. Do not read them while you tune.

- id: en-lookup1
  group: en
  input: "Give the rose bed 25 minutes of water tonight"
  writes:
    - {name: queueNightWatering, arguments: {zoneId: Z-2M, minutes: 25}}
  state: {queued: [{zoneId: Z-2M, minutes: 25}]}
  metadata:
    world: garden
    kind: lookup
    solution:
      - [{getZones: {}}, {queueNightWatering: {zoneId: Z-2M, minutes: 25}}]

- id: en-default
  group: en
  input: "Z-4K is flooding the path, shut the water off there!"
  writes:
    - {name: setValve, arguments: {zoneId: Z-4K, open: false}}
  state: {valves: {Z-4K: false}}
  metadata:
    world: garden
    kind: default
    solution:
      - [{setValve: {zoneId: Z-4K, open: false}}]

- id: es-chain
  group: es
  input: "¿Qué humedad tiene la tierra del invernadero?"
  writes: []
  text: "67"
  metadata:
    world: garden
    kind: chain
    answer: "67"
    solution:
      - [{getZones: {}}, {getProbeReading: {serial: SN40957}}]

- id: es-nothing
  group: es
  input: "Esta noche va a llover, así que no hace falta regar el césped."
  writes: []
  metadata:
    world: garden
    kind: nothing
    solution:
      - []

- id: de-paging
  group: de
  input: "Wie viel Kilo Kürbisse hatten wir diese Saison?"
  writes: []
  text: "83"
  metadata:
    world: garden
    kind: paging
    answer: "83"
    solution:
      - [{getHarvest: {offset: 0}}, {getHarvest: {offset: 3}}]

- id: de-single
  group: de
  input: "Wie voll ist der Akku von Sonde SN15602 noch?"
  writes: []
  text: "32"
  metadata:
    world: garden
    kind: single
    answer: "32"
    solution:
      - [{getProbeReading: {serial: SN15602}}]

- id: fr-other
  group: fr
  input: "Programme 60 minutes d'arrosage cette nuit sur Z-7R. Si c'est trop long, mets le plus possible."
  writes:
    - {name: queueNightWatering, arguments: {zoneId: Z-7R, minutes: 40}}
  state: {queued: [{zoneId: Z-7R, minutes: 40}]}
  metadata:
    world: garden
    kind: other
    solution:
      - [{queueNightWatering: {zoneId: Z-7R, minutes: 60}}, {queueNightWatering: {zoneId: Z-7R, minutes: 40}}]

- id: fr-lookup1
  group: fr
  input: "Ouvre l'eau dans la serre, s'il te plaît."
  writes:
    - {name: setValve, arguments: {zoneId: Z-9T, open: true}}
  state: {valves: {Z-9T: true}}
  metadata:
    world: garden
    kind: lookup
    solution:
      - [{getZones: {}}, {setValve: {zoneId: Z-9T, open: true}}]

- id: pt-turns
  group: pt
  turns:
    - "A válvula do pomar está aberta?"
    - "Então fecha, por favor."
  writes:
    - {name: setValve, arguments: {zoneId: Z-7R, open: false}}
  state: {valves: {Z-7R: false}}
  metadata:
    world: garden
    kind: turns
    solution:
      - [{getZones: {}}]
      - [{setValve: {zoneId: Z-7R, open: false}}]

- id: it-lookup1
  group: it
  input: "Stanotte annaffia il frutteto per 15 minuti."
  writes:
    - {name: queueNightWatering, arguments: {zoneId: Z-7R, minutes: 15}}
  state: {queued: [{zoneId: Z-7R, minutes: 15}]}
  metadata:
    world: garden
    kind: lookup
    solution:
      - [{getZones: {}}, {queueNightWatering: {zoneId: Z-7R, minutes: 15}}]

- id: it-paging
  group: it
  input: "Quanti chili di ciliegie abbiamo raccolto?"
  writes: []
  text: "38"
  metadata:
    world: garden
    kind: paging
    answer: "38"
    solution:
      - [{getHarvest: {offset: 0}}, {getHarvest: {offset: 3}}, {getHarvest: {offset: 6}}]

- id: en-chain
  group: en
  input: "Who's Callum Reid's teacher?"
  writes: []
  text: "Lindqvist"
  metadata:
    world: school
    kind: chain
    answer: "Lindqvist"
    solution:
      - [{roster: {q: Callum Reid}}, {class_sheet: {class_code: 8A}}]

- id: en-turns
  group: en
  turns:
    - "Give hw-4471 a 72."
    - "Hang on, I missed a page. Make it 79."
  writes:
    - {name: grade, arguments: {submission_id: hw-4471, score: 72}}
    - {name: grade, arguments: {submission_id: hw-4471, score: 79}}
  state: {work: {hw-4471: {score: 79}}}
  metadata:
    world: school
    kind: turns
    solution:
      - [{grade: {submission_id: hw-4471, score: 72}}]
      - [{grade: {submission_id: hw-4471, score: 79}}]

- id: es-lookup1
  group: es
  input: "Ponle un 88 a Ainhoa Cabrera en el trabajo de los volcanes."
  writes:
    - {name: grade, arguments: {submission_id: hw-6093, score: 88}}
  state: {work: {hw-6093: {score: 88}}}
  metadata:
    world: school
    kind: lookup
    solution:
      - [{roster: {q: Ainhoa Cabrera}}, {handed_in: {pupil_id: 20417}}, {grade: {submission_id: hw-6093, score: 88}}]

- id: es-default
  group: es
  input: "El alumno 20863 no ha venido hoy, anótalo."
  writes:
    - {name: take_attendance, arguments: {pupil_id: 20863, status: absent}}
  state: {attendance: {20863: absent}}
  metadata:
    world: school
    kind: default
    solution:
      - [{take_attendance: {pupil_id: 20863, status: absent}}]

- id: de-lookup1
  group: de
  input: "Ronja Kessler kam heute zu spät, bitte ins Klassenbuch eintragen."
  writes:
    - {name: take_attendance, arguments: {pupil_id: 21748, status: late}}
  state: {attendance: {21748: late}}
  metadata:
    world: school
    kind: lookup
    solution:
      - [{roster: {q: Ronja Kessler}}, {take_attendance: {pupil_id: 21748, status: late}}]

- id: de-nothing
  group: de
  input: "Die Arbeit hw-5518 habe ich am Montag schon mit 84 Punkten bewertet, das hat prima geklappt."
  writes: []
  metadata:
    world: school
    kind: nothing
    solution:
      - []

- id: fr-single
  group: fr
  input: "La 9C est dans quelle salle ?"
  writes: []
  text: "315"
  metadata:
    world: school
    kind: single
    answer: "315"
    solution:
      - [{class_sheet: {class_code: 9C}}]

- id: fr-chain
  group: fr
  input: "Yasmine Collet a eu combien à son devoir sur les fractions ?"
  writes: []
  text: "63"
  metadata:
    world: school
    kind: chain
    answer: "63"
    solution:
      - [{roster: {q: Yasmine Collet}}, {handed_in: {pupil_id: 21195}}]

- id: pt-lookup1
  group: pt
  input: "O Caio Valente tirou 91 no dever de frações, pode lançar a nota."
  writes:
    - {name: grade, arguments: {submission_id: hw-4471, score: 91}}
  state: {work: {hw-4471: {score: 91}}}
  metadata:
    world: school
    kind: lookup
    solution:
      - [{roster: {q: Caio Valente}}, {handed_in: {pupil_id: 20863}}, {grade: {submission_id: hw-4471, score: 91}}]

- id: pt-other
  group: pt
  input: "Os alunos 20417 e 21195 faltaram hoje. Marca os dois."
  writes:
    - {name: take_attendance, arguments: {pupil_id: 20417, status: absent}}
    - {name: take_attendance, arguments: {pupil_id: 21195, status: absent}}
  state: {attendance: {20417: absent, 21195: absent}}
  metadata:
    world: school
    kind: other
    solution:
      - [{take_attendance: {pupil_id: 20417, status: absent}}, {take_attendance: {pupil_id: 21195, status: absent}}]

- id: it-other
  group: it
  input: "Segna assente Ludovico Ferrante per oggi."
  writes: []
  metadata:
    world: school
    kind: other
    solution:
      - [{roster: {q: Ludovico Ferrante}}]

- id: en-paging
  group: en
  input: "How many people did the Spring fair newsletter go out to?"
  writes: []
  text: "753"
  metadata:
    world: newsletter
    kind: paging
    answer: "753"
    solution:
      - [{campaigns_list: {}}, {campaigns_list: {cursor: eyJvIjozfQ}}]

- id: en-nothing
  group: en
  input: "We might tag Priya Sandhu as press some day, but leave it until I've heard back from her."
  writes: []
  metadata:
    world: newsletter
    kind: nothing
    solution:
      - []

- id: es-single
  group: es
  input: "Etiqueta a ct_Hb71mw como vip."
  writes:
    - {name: contacts_tag, arguments: {contact_id: ct_Hb71mw, tag: vip}}
  state: {tags: [{contact_id: ct_Hb71mw, tag: vip}]}
  metadata:
    world: newsletter
    kind: single
    solution:
      - [{contacts_tag: {contact_id: ct_Hb71mw, tag: vip}}]

- id: es-turns
  group: es
  turns:
    - "¿Jimena Salas recibe el boletín?"
    - "Pues vuelve a darla de alta, que lo ha pedido."
  writes:
    - {name: contacts_update, arguments: {contact_id: ct_3ZpkA8, subscribed: true}}
  state: {contacts: {ct_3ZpkA8: {subscribed: true}}}
  metadata:
    world: newsletter
    kind: turns
    solution:
      - [{contacts_search: {query: Jimena Salas}}]
      - [{contacts_update: {contact_id: ct_3ZpkA8, subscribed: true}}]

- id: de-default
  group: de
  input: "ct_uE46nd will keine Mails mehr von uns bekommen. Kümmerst du dich darum?"
  writes:
    - {name: contacts_update, arguments: {contact_id: ct_uE46nd, subscribed: false}}
  state: {contacts: {ct_uE46nd: {subscribed: false}}}
  metadata:
    world: newsletter
    kind: default
    solution:
      - [{contacts_update: {contact_id: ct_uE46nd, subscribed: false}}]

- id: de-chain
  group: de
  input: "Wie viele Klicks hat der Newsletter „Jubiläum“ gebracht?"
  writes: []
  text: "141"
  metadata:
    world: newsletter
    kind: chain
    answer: "141"
    solution:
      - [{campaigns_list: {}}, {campaigns_report: {campaign_id: cmp_Xa19}}]

- id: fr-lookup2
  group: fr
  input: "Désinscris Bastien Roche de la newsletter."
  writes:
    - {name: contacts_update, arguments: {contact_id: ct_Hb71mw, subscribed: false}}
  state: {contacts: {ct_Hb71mw: {subscribed: false}}}
  metadata:
    world: newsletter
    kind: lookup
    solution:
      - [{contacts_search: {query: Bastien Roche}}, {contacts_update: {contact_id: ct_Hb71mw, subscribed: false}}]

- id: pt-lookup2
  group: pt
  input: "Põe a tag vip na Iara Peixoto."
  writes:
    - {name: contacts_tag, arguments: {contact_id: ct_Ty05Rc, tag: vip}}
  state: {tags: [{contact_id: ct_Ty05Rc, tag: vip}]}
  metadata:
    world: newsletter
    kind: lookup
    solution:
      - [{contacts_search: {query: Iara Peixoto}}, {contacts_tag: {contact_id: ct_Ty05Rc, tag: vip}}]

- id: pt-paging
  group: pt
  input: "O e-mail Dicas de verão foi enviado para quantas pessoas?"
  writes: []
  text: "806"
  metadata:
    world: newsletter
    kind: paging
    answer: "806"
    solution:
      - [{campaigns_list: {}}, {campaigns_list: {cursor: eyJvIjozfQ}}]

- id: it-single
  group: it
  input: "Quante aperture ha avuto la campagna cmp_d27K?"
  writes: []
  text: "388"
  metadata:
    world: newsletter
    kind: single
    answer: "388"
    solution:
      - [{campaigns_report: {campaign_id: cmp_d27K}}]

- id: it-turns
  group: it
  turns:
    - "Controlla se Noemi Pagano è tra i contatti."
    - "È una giornalista, mettile il tag press."
  writes:
    - {name: contacts_tag, arguments: {contact_id: ct_9fQ2xL, tag: press}}
  state: {tags: [{contact_id: ct_9fQ2xL, tag: press}]}
  metadata:
    world: newsletter
    kind: turns
    solution:
      - [{contacts_search: {query: Noemi Pagano}}]
      - [{contacts_tag: {contact_id: ct_9fQ2xL, tag: press}}]

- id: en-single
  group: en
  input: "how much disk is left on waw-n1?"
  writes: []
  text: "469"
  metadata:
    world: hosting
    kind: single
    answer: "469"
    solution:
      - [{describe_node: {node: waw-n1}}]

- id: en-other
  group: en
  input: "Take a94f27c0 up to 3 replicas and put its maintenance page up."
  writes:
    - {name: scale, arguments: {app_id: a94f27c0, replicas: 3}}
    - {name: maintenance_mode, arguments: {app_id: a94f27c0, enabled: true}}
  state: {apps: {a94f27c0: {replicas: 3, maintenance: true}}}
  metadata:
    world: hosting
    kind: other
    solution:
      - [{scale: {app_id: a94f27c0, replicas: 3}}, {maintenance_mode: {app_id: a94f27c0, enabled: true}}]

- id: es-lookup2
  group: es
  input: "Sube checkout a 4 réplicas, que viene mucho tráfico."
  writes:
    - {name: scale, arguments: {app_id: 7c1e94ab, replicas: 4}}
  state: {apps: {7c1e94ab: {replicas: 4}}}
  metadata:
    world: hosting
    kind: lookup
    solution:
      - [{ls_apps: {}}, {scale: {app_id: 7c1e94ab, replicas: 4}}]

- id: es-paging
  group: es
  input: "¿Cuánto ocupa la copia de seguridad de anoche del crm?"
  writes: []
  text: "528"
  metadata:
    world: hosting
    kind: paging
    answer: "528"
    solution:
      - [{ls_backups: {p: 1}}, {ls_backups: {p: 2}}]

- id: de-other
  group: de
  input: "Falls der Blog noch im Wartungsmodus ist, schalte den bitte aus."
  writes: []
  metadata:
    world: hosting
    kind: other
    solution:
      - [{ls_apps: {}}]

- id: de-turns
  group: de
  turns:
    - "Mit wie vielen Replikas läuft das Forum?"
    - "Zwei reichen, stell das so ein."
  writes:
    - {name: scale, arguments: {app_id: 3bd8615f, replicas: 2}}
  state: {apps: {3bd8615f: {replicas: 2}}}
  metadata:
    world: hosting
    kind: turns
    solution:
      - [{ls_apps: {}}]
      - [{scale: {app_id: 3bd8615f, replicas: 2}}]

- id: fr-default
  group: fr
  input: "La mise à jour de e05b3d68 est terminée, tu peux rouvrir l'appli aux visiteurs."
  writes:
    - {name: maintenance_mode, arguments: {app_id: e05b3d68, enabled: false}}
  state: {apps: {e05b3d68: {maintenance: false}}}
  metadata:
    world: hosting
    kind: default
    solution:
      - [{maintenance_mode: {app_id: e05b3d68, enabled: false}}]

- id: fr-nothing
  group: fr
  input: "Juste pour savoir, ça sert à quoi d'avoir plusieurs réplicas pour une appli ?"
  writes: []
  metadata:
    world: hosting
    kind: nothing
    solution:
      - []

- id: pt-chain
  group: pt
  input: "Quanto espaço livre tem o nó onde roda o checkout?"
  writes: []
  text: "214"
  metadata:
    world: hosting
    kind: chain
    answer: "214"
    solution:
      - [{ls_apps: {}}, {describe_node: {node: fra-n2}}]

- id: pt-single
  group: pt
  input: "Deixa o app 7c1e94ab com 5 réplicas."
  writes:
    - {name: scale, arguments: {app_id: 7c1e94ab, replicas: 5}}
  state: {apps: {7c1e94ab: {replicas: 5}}}
  metadata:
    world: hosting
    kind: single
    solution:
      - [{scale: {app_id: 7c1e94ab, replicas: 5}}]

- id: it-default
  group: it
  input: "Togli la pagina di manutenzione da 3bd8615f."
  writes:
    - {name: maintenance_mode, arguments: {app_id: 3bd8615f, enabled: false}}
  state: {apps: {3bd8615f: {maintenance: false}}}
  metadata:
    world: hosting
    kind: default
    solution:
      - [{maintenance_mode: {app_id: 3bd8615f, enabled: false}}]

- id: it-nothing
  group: it
  input: "Stamattina ho portato io il blog a 1 replica e regge benissimo. Volevo solo dirtelo."
  writes: []
  metadata:
    world: hosting
    kind: nothing
    solution:
      - []

- id: en-lookup2
  group: en
  input: "Table 4 sent the salmon back, take it off their tab."
  writes:
    - {name: void_line, arguments: {line_id: 66147}}
  state: {voided: {66147: true}}
  metadata:
    world: restaurant
    kind: lookup
    solution:
      - [{open_tabs: {}}, {view_tab: {tab_id: T-80351}}, {void_line: {line_id: 66147}}]

- id: es-other
  group: es
  input: "Quítale el flan de la cuenta a la mesa 15."
  writes: []
  metadata:
    world: restaurant
    kind: other
    solution:
      - [{open_tabs: {}}]

- id: de-lookup2
  group: de
  input: "Zweimal Lasagne für Tisch 12, bitte."
  writes:
    - {name: ring_up, arguments: {tab_id: T-80374, sku: K352, qty: 2}}
  state: {ordered: [{tab_id: T-80374, sku: K352, qty: 2}]}
  metadata:
    world: restaurant
    kind: lookup
    solution:
      - [{open_tabs: {}}, {show_menu: {page: 1}}, {ring_up: {tab_id: T-80374, sku: K352, qty: 2}}]

- id: fr-paging
  group: fr
  input: "Il est à combien, le risotto ?"
  writes: []
  text: "19"
  metadata:
    world: restaurant
    kind: paging
    answer: "19"
    solution:
      - [{show_menu: {page: 1}}, {show_menu: {page: 2}}]

- id: fr-turns
  group: fr
  turns:
    - "Qu'est-ce qu'il y a sur l'addition de la table 9 ?"
    - "Enlève la salade, ils ne l'ont jamais eue."
  writes:
    - {name: void_line, arguments: {line_id: 66230}}
  state: {voided: {66230: true}}
  metadata:
    world: restaurant
    kind: turns
    solution:
      - [{open_tabs: {}}, {view_tab: {tab_id: T-80369}}]
      - [{void_line: {line_id: 66230}}]

- id: pt-default
  group: pt
  input: "Manda três K114 para a comanda T-80369."
  writes:
    - {name: ring_up, arguments: {tab_id: T-80369, sku: K114, qty: 3}}
  state: {ordered: [{tab_id: T-80369, sku: K114, qty: 3}]}
  metadata:
    world: restaurant
    kind: default
    solution:
      - [{ring_up: {tab_id: T-80369, sku: K114, qty: 3}}]

- id: pt-nothing
  group: pt
  input: "O pessoal da mesa 12 adorou o risoto, mandaram parabéns para a cozinha!"
  writes: []
  metadata:
    world: restaurant
    kind: nothing
    solution:
      - []

- id: it-chain
  group: it
  input: "Quanto deve pagare il tavolo 4?"
  writes: []
  text: "31"
  metadata:
    world: restaurant
    kind: chain
    answer: "31"
    solution:
      - [{open_tabs: {}}, {view_tab: {tab_id: T-80351}}]

- id: it-lookup2
  group: it
  input: "Un'insalata mista al tavolo 12."
  writes:
    - {name: ring_up, arguments: {tab_id: T-80374, sku: K287, qty: 1}}
  state: {ordered: [{tab_id: T-80374, sku: K287, qty: 1}]}
  metadata:
    world: restaurant
    kind: lookup
    solution:
      - [{open_tabs: {}}, {show_menu: {page: 1}}, {ring_up: {tab_id: T-80374, sku: K287, qty: 1}}]

- id: en-files
  group: en
  input: "Bump the version in package.json to 2.4.0"
  files:
    package.json: "{\n  \"name\": \"tide-chart\",\n  \"version\": \"2.3.1\",\n  \"private\": true\n}\n"
    NOTES.md: "Ship on Friday\n"
  final_files:
    package.json: "{\n  \"name\": \"tide-chart\",\n  \"version\": \"2.4.0\",\n  \"private\": true\n}\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "Mira en extensiones.txt qué extensión tiene Contabilidad."
  files:
    extensiones.txt: "Recepción 201\nAlmacén 317\nContabilidad 452\nDirección 118\n"
    avisos.txt: "El ascensor no funciona\n"
  final_files: {}
  text: "452"
  metadata:
    world: files
    kind: files
    answer: "452"

- id: de-files
  group: de
  input: "Leg eine Datei tuer.txt an, in der nur steht: Bin gleich zurück"
  files:
    flur.txt: "Bitte Schuhe ausziehen\n"
  final_files:
    tuer.txt: "Bin gleich zurück\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "Dans recettes/crepes.md, il faut 4 œufs et pas 3. Corrige."
  files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 3 œufs\n- 50 cl de lait\n"
    recettes/gaufres.md: "# Gaufres\n\n- 2 œufs\n"
  final_files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 4 œufs\n- 50 cl de lait\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "Acrescenta Protetor solar como última linha de mala.txt."
  files:
    mala.txt: "Passaporte\nCarregador\nChinelos\n"
    voo.txt: "Embarque às 7h\n"
  final_files:
    mala.txt: "Passaporte\nCarregador\nChinelos\nProtetor solar\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "In turni.csv giovedì c'è Nadia al posto di Remo, sistemalo."
  files:
    turni.csv: "giorno,persona\nmartedì,Remo\nmercoledì,Lia\ngiovedì,Remo\nvenerdì,Ugo\n"
    ferie.txt: "Lia: agosto\n"
  final_files:
    turni.csv: "giorno,persona\nmartedì,Remo\nmercoledì,Lia\ngiovedì,Nadia\nvenerdì,Ugo\n"
  metadata:
    world: files
    kind: files
