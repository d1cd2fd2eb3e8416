# More model-labelled tasks for tuning, on tuning_2_worlds.py.

- id: en-lookup2
  group: en
  input: "Hannah Price has just brought back Middlemarch. Can you check it in?"
  writes:
    - {name: close_loan, arguments: {loan_id: ln8035}}
  state: {returned: {ln8035: true}}
  metadata:
    world: library
    kind: lookup
    solution:
      - [{lookup_member: {name: Hannah Price}}, {member_loans: {member_id: m9541}}, {close_loan: {loan_id: ln8035}}]

- id: es-single
  group: es
  input: "¿En qué estante está Marianela?"
  writes: []
  text: "52"
  metadata:
    world: library
    kind: single
    answer: "52"
    solution:
      - [{search_catalog: {title: Marianela}}]

- id: es-other
  group: es
  input: "Presta el libro b739 al socio m1873 durante 45 días o, si no se puede, el máximo permitido."
  writes:
    - {name: lend_book, arguments: {book_id: b739, member_id: m1873, days: 30}}
  state: {lent: [{book_id: b739, member_id: m1873, days: 30}]}
  metadata:
    world: library
    kind: other
    solution:
      - [{lend_book: {book_id: b739, member_id: m1873, days: 45}}, {lend_book: {book_id: b739, member_id: m1873, days: 30}}]

- id: de-lookup1
  group: de
  input: "Florian Seidel möchte das Buch Buddenbrooks ausleihen. Trag das bitte ein."
  writes:
    - {name: lend_book, arguments: {book_id: b195, member_id: m1873, days: 14}}
  state: {lent: [{book_id: b195, member_id: m1873, days: 14}]}
  metadata:
    world: library
    kind: lookup
    solution:
      - [{lookup_member: {name: Florian Seidel}}, {search_catalog: {title: Buddenbrooks}}, {lend_book: {book_id: b195, member_id: m1873}}]

- id: fr-chain
  group: fr
  input: "Combien de jours reste-t-il à Margaux Blanc pour rendre son livre ?"
  writes: []
  text: "11"
  metadata:
    world: library
    kind: chain
    answer: "11"
    solution:
      - [{lookup_member: {name: Margaux Blanc}}, {member_loans: {member_id: m6204}}]

- id: fr-nothing
  group: fr
  input: "Ne prête surtout pas Bel-Ami à Hugo Mercier, il n'en a plus besoin."
  writes: []
  metadata:
    world: library
    kind: nothing
    solution:
      - []

- id: pt-lookup2
  group: pt
  input: "A Teresa Matos devolveu o livro que tinha. Dá baixa no empréstimo."
  writes:
    - {name: close_loan, arguments: {loan_id: ln4410}}
  state: {returned: {ln4410: true}}
  metadata:
    world: library
    kind: lookup
    solution:
      - [{lookup_member: {name: Teresa Matos}}, {member_loans: {member_id: m6204}}, {close_loan: {loan_id: ln4410}}]

- id: pt-default
  group: pt
  input: "Empresta o livro b195 ao sócio m7098, só por uma semana."
  writes:
    - {name: lend_book, arguments: {book_id: b195, member_id: m7098, days: 7}}
  state: {lent: [{book_id: b195, member_id: m7098, days: 7}]}
  metadata:
    world: library
    kind: default
    solution:
      - [{lend_book: {book_id: b195, member_id: m7098, days: 7}}]

- id: it-nothing
  group: it
  input: "La settimana scorsa ho prestato Pinocchio a Marta Villa, le sta piacendo molto. Grazie del consiglio!"
  writes: []
  metadata:
    world: library
    kind: nothing
    solution:
      - []

- id: it-single
  group: it
  input: "Su quale scaffale trovo Cuore?"
  writes: []
  text: "27"
  metadata:
    world: library
    kind: single
    answer: "27"
    solution:
      - [{search_catalog: {title: Cuore}}]

- id: it-turns
  group: it
  turns:
    - "Quali libri ha in prestito Marta Villa?"
    - "Ha appena riportato Pinocchio, registralo."
  writes:
    - {name: close_loan, arguments: {loan_id: ln2786}}
  state: {returned: {ln2786: true}}
  metadata:
    world: library
    kind: turns
    solution:
      - [{lookup_member: {name: Marta Villa}}, {member_loans: {member_id: m9541}}]
      - [{close_loan: {loan_id: ln2786}}]

- id: en-lookup1
  group: en
  input: "Put 18 euros for breakfast on Ruth Lowe's bill."
  writes:
    - {name: add_charge, arguments: {reservation_id: RS24891, amount: 18}}
  state: {charges: [{reservation_id: RS24891, amount: 18}]}
  metadata:
    world: hotel
    kind: lookup
    solution:
      - [{reservations_for: {guest_name: Ruth Lowe}}, {add_charge: {reservation_id: RS24891, amount: 18}}]

- id: en-single
  group: en
  input: "What's the nightly rate for room 209?"
  writes: []
  text: "118"
  metadata:
    world: hotel
    kind: single
    answer: "118"
    solution:
      - [{room_details: {room: 209}}]

- id: es-chain
  group: es
  input: "Andrés Vidal ha olvidado el código de su caja fuerte. ¿Cuál es?"
  writes: []
  text: "6429"
  metadata:
    world: hotel
    kind: chain
    answer: "6429"
    solution:
      - [{reservations_for: {guest_name: Andrés Vidal}}, {room_details: {room: 311}}]

- id: es-nothing
  group: es
  input: "Ayer ya le cargué los 25 euros del aparcamiento a la reserva RS58213. ¡Gracias por la ayuda!"
  writes: []
  metadata:
    world: hotel
    kind: nothing
    solution:
      - []

- id: es-turns
  group: es
  turns:
    - "Marca la habitación 112 como sucia."
    - "Perdona, no está sucia: está fuera de servicio."
  writes:
    - {name: mark_room, arguments: {room: 112, condition: dirty}}
    - {name: mark_room, arguments: {room: 112, condition: out_of_order}}
  state: {rooms: {112: {condition: out_of_order}}}
  metadata:
    world: hotel
    kind: turns
    solution:
      - [{mark_room: {room: 112, condition: dirty}}]
      - [{mark_room: {room: 112, condition: out_of_order}}]

- id: de-default
  group: de
  input: "In Zimmer 112 ist ein Rohr geplatzt, es ist nicht benutzbar. Bitte vermerken."
  writes:
    - {name: mark_room, arguments: {room: 112, condition: out_of_order}}
  state: {rooms: {112: {condition: out_of_order}}}
  metadata:
    world: hotel
    kind: default
    solution:
      - [{mark_room: {room: 112, condition: out_of_order}}]

- id: de-turns
  group: de
  turns:
    - "In welchem Zimmer wohnt Nadine Albrecht?"
    - "Setz ihr 12 Euro für die Minibar auf die Rechnung."
  writes:
    - {name: add_charge, arguments: {reservation_id: RS31759, amount: 12}}
  state: {charges: [{reservation_id: RS31759, amount: 12}]}
  metadata:
    world: hotel
    kind: turns
    solution:
      - [{reservations_for: {guest_name: Nadine Albrecht}}]
      - [{add_charge: {reservation_id: RS31759, amount: 12}}]

- id: fr-lookup2
  group: fr
  input: "Ajoute 35 euros de blanchisserie sur la note de Margaux Blanc."
  writes:
    - {name: add_charge, arguments: {reservation_id: RS58213, amount: 35}}
  state: {charges: [{reservation_id: RS58213, amount: 35}]}
  metadata:
    world: hotel
    kind: lookup
    solution:
      - [{reservations_for: {guest_name: Margaux Blanc}}, {add_charge: {reservation_id: RS58213, amount: 35}}]

- id: fr-paging
  group: fr
  input: "Quelle chambre est hors service ?"
  writes: []
  text: "318"
  metadata:
    world: hotel
    kind: paging
    answer: "318"
    solution:
      - [{housekeeping_board: {page: 1}}, {housekeeping_board: {page: 2}}, {housekeeping_board: {page: 3}}]

- id: fr-other
  group: fr
  input: "Les chambres 209 et 311 viennent d'être nettoyées, mets-les à jour."
  writes:
    - {name: mark_room, arguments: {room: 209, condition: clean}}
    - {name: mark_room, arguments: {room: 311, condition: clean}}
  state: {rooms: {209: {condition: clean}, 311: {condition: clean}}}
  metadata:
    world: hotel
    kind: other
    solution:
      - [{mark_room: {room: 209, condition: clean}}, {mark_room: {room: 311, condition: clean}}]

- id: pt-single
  group: pt
  input: "O quarto 209 já está limpo, pode registrar."
  writes:
    - {name: mark_room, arguments: {room: 209, condition: clean}}
  state: {rooms: {209: {condition: clean}}}
  metadata:
    world: hotel
    kind: single
    solution:
      - [{mark_room: {room: 209, condition: clean}}]

- id: pt-other
  group: pt
  input: "Lança 40 euros de jantar na conta do Artur Magalhães."
  writes: []
  metadata:
    world: hotel
    kind: other
    solution:
      - [{reservations_for: {guest_name: Artur Magalhães}}]

- id: it-lookup1
  group: it
  input: "Addebita 22 euro di parcheggio a Paolo Greco."
  writes:
    - {name: add_charge, arguments: {reservation_id: RS76024, amount: 22}}
  state: {charges: [{reservation_id: RS76024, amount: 22}]}
  metadata:
    world: hotel
    kind: lookup
    solution:
      - [{reservations_for: {guest_name: Paolo Greco}}, {add_charge: {reservation_id: RS76024, amount: 22}}]

- id: en-paging
  group: en
  input: "What year is Glass River from?"
  writes: []
  text: "2017"
  metadata:
    world: music
    kind: paging
    answer: "2017"
    solution:
      - [{browse_songs: {page: 1}}, {browse_songs: {page: 2}}]

- id: es-default
  group: es
  input: "Quita la música un momento, que me llaman."
  writes:
    - {name: control_player, arguments: {action: pause}}
  state: {playing: false}
  metadata:
    world: music
    kind: default
    solution:
      - [{control_player: {action: pause}}]

- id: de-chain
  group: de
  input: "Welches Lied ist auf meiner Playlist Abendessen?"
  writes: []
  text: "Blaue Stunde"
  metadata:
    world: music
    kind: chain
    answer: "Blaue Stunde"
    solution:
      - [{my_playlists: {}}, {playlist_tracks: {playlist_id: pl_19x}}]

- id: de-nothing
  group: de
  input: "Gestern habe ich Nachtzug in meine Urlaubs-Playlist gepackt, tolles Lied. Schönen Abend noch!"
  writes: []
  metadata:
    world: music
    kind: nothing
    solution:
      - []

- id: fr-turns
  group: fr
  turns:
    - "De quelle année date la chanson Train de nuit ?"
    - "Mets-la dans ma playlist Dîner."
  writes:
    - {name: add_to_playlist, arguments: {playlist_id: pl_19x, song_id: s_c91}}
  state: {tracks: {pl_19x: [s_b84, s_c91]}}
  metadata:
    world: music
    kind: turns
    solution:
      - [{browse_songs: {page: 1}}]
      - [{my_playlists: {}}, {add_to_playlist: {playlist_id: pl_19x, song_id: s_c91}}]

- id: pt-lookup1
  group: pt
  input: "Coloca Chuva do norte na minha playlist Corrida."
  writes:
    - {name: add_to_playlist, arguments: {playlist_id: pl_82k, song_id: s_40b}}
  state: {tracks: {pl_82k: [s_e68, s_c91, s_40b]}}
  metadata:
    world: music
    kind: lookup
    solution:
      - [{browse_songs: {page: 1}}, {my_playlists: {}}, {add_to_playlist: {playlist_id: pl_82k, song_id: s_40b}}]

- id: it-paging
  group: it
  input: "Aggiungi Il fiume alla playlist pl_56m."
  writes:
    - {name: add_to_playlist, arguments: {playlist_id: pl_56m, song_id: s_1d5}}
  state: {tracks: {pl_56m: [s_40b, s_a37, s_1d5]}}
  metadata:
    world: music
    kind: paging
    solution:
      - [{browse_songs: {page: 1}}, {browse_songs: {page: 2}}, {add_to_playlist: {playlist_id: pl_56m, song_id: s_1d5}}]

- id: en-chain
  group: en
  input: "Which town is the Kangoo's depot in?"
  writes: []
  text: "Carlisle"
  metadata:
    world: fleet
    kind: chain
    answer: "Carlisle"
    solution:
      - [{query_vehicles: {model: Kangoo}}, {depot_info: {depot_id: dp8}}]

- id: en-turns
  group: en
  turns:
    - "Is the Ducato locked?"
    - "Lock it then, please."
  writes:
    - {name: remote_lock, arguments: {vehicle_id: veh_569, locked: true}}
  state: {vehicles: {veh_569: {locked: true}}}
  metadata:
    world: fleet
    kind: turns
    solution:
      - [{query_vehicles: {model: Ducato}}]
      - [{remote_lock: {vehicle_id: veh_569, locked: true}}]

- id: es-lookup1
  group: es
  input: "La Transit marca 80950 km. Apúntalo."
  writes:
    - {name: log_mileage, arguments: {vehicle_id: veh_204, km: 80950}}
  state: {odometer: {veh_204: 80950}}
  metadata:
    world: fleet
    kind: lookup
    solution:
      - [{query_vehicles: {model: Transit}}, {log_mileage: {vehicle_id: veh_204, km: 80950}}]

- id: de-lookup2
  group: de
  input: "Schließ den Panda ab."
  writes:
    - {name: remote_lock, arguments: {vehicle_id: veh_982, locked: true}}
  state: {vehicles: {veh_982: {locked: true}}}
  metadata:
    world: fleet
    kind: lookup
    solution:
      - [{query_vehicles: {model: Panda}}, {remote_lock: {vehicle_id: veh_982, locked: true}}]

- id: de-paging
  group: de
  input: "Wie hoch war die Tankrechnung für September 2026?"
  writes: []
  pattern: '(?<!\d)371[.,]850?(?!\d)'
  metadata:
    world: fleet
    kind: paging
    answer: "371.85"
    solution:
      - [{fuel_bills: {page: 1}}, {fuel_bills: {page: 2}}]

- id: de-other
  group: de
  input: "Trag für den Opel Vivaro 61200 km ein."
  writes: []
  metadata:
    world: fleet
    kind: other
    solution:
      - [{query_vehicles: {model: Vivaro}}]

- id: fr-default
  group: fr
  input: "Le livreur est coincé dehors, ouvre-lui le véhicule veh_731."
  writes:
    - {name: remote_lock, arguments: {vehicle_id: veh_731, locked: false}}
  state: {vehicles: {veh_731: {locked: false}}}
  metadata:
    world: fleet
    kind: default
    solution:
      - [{remote_lock: {vehicle_id: veh_731, locked: false}}]

- id: fr-single
  group: fr
  input: "Note 46010 km pour veh_731."
  writes:
    - {name: log_mileage, arguments: {vehicle_id: veh_731, km: 46010}}
  state: {odometer: {veh_731: 46010}}
  metadata:
    world: fleet
    kind: single
    solution:
      - [{log_mileage: {vehicle_id: veh_731, km: 46010}}]

- id: pt-paging
  group: pt
  input: "De quanto foi a conta de combustível de agosto de 2026?"
  writes: []
  pattern: '(?<!\d)298[.,]450?(?!\d)'
  metadata:
    world: fleet
    kind: paging
    answer: "298.45"
    solution:
      - [{fuel_bills: {page: 1}}, {fuel_bills: {page: 2}}, {fuel_bills: {page: 3}}]

- id: pt-nothing
  group: pt
  input: "Se algum dia eu perdesse a chave da Transit, você conseguiria destrancá-la? É só curiosidade."
  writes: []
  metadata:
    world: fleet
    kind: nothing
    solution:
      - []

- id: pt-turns
  group: pt
  turns:
    - "Registra 23400 km no veículo veh_982."
    - "Ops, li errado: são 23900."
  writes:
    - {name: log_mileage, arguments: {vehicle_id: veh_982, km: 23400}}
    - {name: log_mileage, arguments: {vehicle_id: veh_982, km: 23900}}
  state: {odometer: {veh_982: 23900}}
  metadata:
    world: fleet
    kind: turns
    solution:
      - [{log_mileage: {vehicle_id: veh_982, km: 23400}}]
      - [{log_mileage: {vehicle_id: veh_982, km: 23900}}]

- id: it-chain
  group: it
  input: "Qual è il codice del cancello del deposito dove sta il Transit?"
  writes: []
  text: "8164"
  metadata:
    world: fleet
    kind: chain
    answer: "8164"
    solution:
      - [{query_vehicles: {model: Transit}}, {depot_info: {depot_id: dp3}}]

- id: it-other
  group: it
  input: "Chiudi a chiave veh_569 e registra per lo stesso mezzo 121000 km."
  writes:
    - {name: remote_lock, arguments: {vehicle_id: veh_569, locked: true}}
    - {name: log_mileage, arguments: {vehicle_id: veh_569, km: 121000}}
  state: {vehicles: {veh_569: {locked: true}}, odometer: {veh_569: 121000}}
  metadata:
    world: fleet
    kind: other
    solution:
      - [{remote_lock: {vehicle_id: veh_569, locked: true}}, {log_mileage: {vehicle_id: veh_569, km: 121000}}]

- id: en-default
  group: en
  input: "INV-0356 was settled in cash this morning, please record that."
  writes:
    - {name: record_payment, arguments: {invoice_id: INV-0356, method: cash}}
  state: {invoices: {INV-0356: {status: paid, method: cash}}}
  metadata:
    world: invoicing
    kind: default
    solution:
      - [{record_payment: {invoice_id: INV-0356, method: cash}}]

- id: en-nothing
  group: en
  input: "No need to chase INV-0389, I've already spoken to them on the phone."
  writes: []
  metadata:
    world: invoicing
    kind: nothing
    solution:
      - []

- id: en-other
  group: en
  input: "If Kestrel Travel has any unpaid invoice, send them a reminder."
  writes: []
  metadata:
    world: invoicing
    kind: other
    solution:
      - [{client_directory: {company: Kestrel Travel}}, {invoices_of: {client_id: 590}}]

- id: es-lookup2
  group: es
  input: "Mándale a Panadería Robledo un recordatorio de la factura que tiene pendiente."
  writes:
    - {name: email_reminder, arguments: {invoice_id: INV-0389}}
  state: {reminders: [INV-0389]}
  metadata:
    world: invoicing
    kind: lookup
    solution:
      - [{client_directory: {company: Panadería Robledo}}, {invoices_of: {client_id: 417}}, {email_reminder: {invoice_id: INV-0389}}]

- id: es-paging
  group: es
  input: "¿Qué me costó el seguro este año?"
  writes: []
  pattern: '(?<!\d)243[.,]150?(?!\d)'
  metadata:
    world: invoicing
    kind: paging
    answer: "243.15"
    solution:
      - [{expense_log: {page: 1}}, {expense_log: {page: 2}}]

- id: de-single
  group: de
  input: "Schick eine Zahlungserinnerung zu INV-0371."
  writes:
    - {name: email_reminder, arguments: {invoice_id: INV-0371}}
  state: {reminders: [INV-0371]}
  metadata:
    world: invoicing
    kind: single
    solution:
      - [{email_reminder: {invoice_id: INV-0371}}]

- id: fr-lookup1
  group: fr
  input: "Le Cabinet Érable a réglé sa facture de 920 euros par virement. Enregistre-le."
  writes:
    - {name: record_payment, arguments: {invoice_id: INV-0394, method: transfer}}
  state: {invoices: {INV-0394: {status: paid, method: transfer}}}
  metadata:
    world: invoicing
    kind: lookup
    solution:
      - [{client_directory: {company: Cabinet Érable}}, {invoices_of: {client_id: 235}}, {record_payment: {invoice_id: INV-0394}}]

- id: pt-chain
  group: pt
  input: "Quanto é que a Gráfica Portela nos deve?"
  writes: []
  text: "730"
  metadata:
    world: invoicing
    kind: chain
    answer: "730"
    solution:
      - [{client_directory: {company: Gráfica Portela}}, {invoices_of: {client_id: 862}}]

- id: it-lookup2
  group: it
  input: "Sollecita la Tipografia Porto per la fattura non pagata."
  writes:
    - {name: email_reminder, arguments: {invoice_id: INV-0356}}
  state: {reminders: [INV-0356]}
  metadata:
    world: invoicing
    kind: lookup
    solution:
      - [{client_directory: {company: Tipografia Porto}}, {invoices_of: {client_id: 862}}, {email_reminder: {invoice_id: INV-0356}}]

- id: it-default
  group: it
  input: "La INV-0371 è stata saldata con la carta: segnala come pagata."
  writes:
    - {name: record_payment, arguments: {invoice_id: INV-0371, method: card}}
  state: {invoices: {INV-0371: {status: paid, method: card}}}
  metadata:
    world: invoicing
    kind: default
    solution:
      - [{record_payment: {invoice_id: INV-0371, method: card}}]

- id: en-files
  group: en
  input: "Add the line \"Tom: cake\" at the bottom of picnic.txt."
  files:
    picnic.txt: "Ada: sandwiches\nBen: lemonade\nCleo: fruit\n"
    route.txt: "Meet at the north gate\n"
  final_files:
    picnic.txt: "Ada: sandwiches\nBen: lemonade\nCleo: fruit\nTom: cake\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "En horario.md, cambia la hora de cierre del sábado a las 15:00."
  files:
    horario.md: "# Horario\n\nLunes a viernes: 09:00 - 20:00\nSábado: 10:00 - 14:00\nDomingo: cerrado\n"
    contacto.md: "# Contacto\n"
  final_files:
    horario.md: "# Horario\n\nLunes a viernes: 09:00 - 20:00\nSábado: 10:00 - 15:00\nDomingo: cerrado\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Setz in drucker.toml die Anzahl der Kopien auf 3."
  files:
    drucker.toml: "name = \"Flur\"\nfarbe = false\nkopien = 1\nformat = \"A4\"\n"
    hinweise.txt: "Papier liegt im Schrank\n"
  final_files:
    drucker.toml: "name = \"Flur\"\nfarbe = false\nkopien = 3\nformat = \"A4\"\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "D'après inventaire.csv, combien reste-t-il de tournevis ?"
  files:
    inventaire.csv: "article;quantité\nmarteau;12\ntournevis;37\nscie;5\npince;19\n"
    fournisseurs.txt: "Quincaillerie du Port\n"
  final_files: {}
  text: "37"
  metadata:
    world: files
    kind: files
    answer: "37"

- id: pt-files
  group: pt
  input: "Em site/tema.css, troca o tamanho da fonte do h1 para 40px."
  files:
    site/tema.css: "body {\n  font-size: 16px;\n}\nh1 {\n  color: navy;\n  font-size: 32px;\n}\n"
    site/index.html: "<h1>Bem-vindo</h1>\n"
  final_files:
    site/tema.css: "body {\n  font-size: 16px;\n}\nh1 {\n  color: navy;\n  font-size: 40px;\n}\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "Scrivi un nuovo file benvenuto.txt con dentro soltanto: La chiave è sotto il vaso"
  files:
    regole.txt: "Silenzio dopo le 22\n"
  final_files:
    benvenuto.txt: "La chiave è sotto il vaso\n"
  metadata:
    world: files
    kind: files
