# Model-labelled tasks for tuning, on tuning_worlds.py. `solution` has the calls of each turn.

- id: en-lookup1
  group: en
  input: "Emma Clarke's kettle arrived broken. Please refund it."
  writes:
    - {name: refund_order, arguments: {order_id: ORD-4821}}
  state: {refunds: {ORD-4821: {}}}
  metadata:
    world: shop
    kind: lookup
    solution:
      - [{find_orders: {customer: Emma Clarke}}, {refund_order: {order_id: ORD-4821}}]

- id: en-other
  group: en
  input: "Refund Henry Lawson's order, please."
  writes: []
  metadata:
    world: shop
    kind: other
    solution:
      - [{find_orders: {customer: Henry Lawson}}]

- id: es-chain
  group: es
  input: "¿En qué ciudad está ahora el paquete de Pablo Molina?"
  writes: []
  text: "Cuenca"
  metadata:
    world: shop
    kind: chain
    answer: "Cuenca"
    solution:
      - [{find_orders: {customer: Pablo Molina}}, {track_parcel: {tracking_number: TK64978}}]

- id: es-paging
  group: es
  input: "¿Cuánto cuesta la tostadora?"
  writes: []
  pattern: '(?<!\d)42[.,]850?(?!\d)'
  metadata:
    world: shop
    kind: paging
    answer: "42.85"
    solution:
      - [{list_products: {page: 1}}, {list_products: {page: 2}}]

- id: de-lookup2
  group: de
  input: "Katrin Vogel hat den Toaster zurückgeschickt. Bitte erstatte ihr die Bestellung."
  writes:
    - {name: refund_order, arguments: {order_id: ORD-7718}}
  state: {refunds: {ORD-7718: {}}}
  metadata:
    world: shop
    kind: lookup
    solution:
      - [{find_orders: {customer: Katrin Vogel}}, {refund_order: {order_id: ORD-7718}}]

- id: de-nothing
  group: de
  input: "Bitte die Bestellung ORD-6093 nicht erstatten, der Kunde behält die Lampe doch."
  writes: []
  metadata:
    world: shop
    kind: nothing
    solution:
      - []

- id: fr-default
  group: fr
  input: "Rembourse la commande ORD-6093, mais sans prévenir le client."
  writes:
    - {name: refund_order, arguments: {order_id: ORD-6093, notify_customer: false}}
  state: {refunds: {ORD-6093: {notified: false}}}
  metadata:
    world: shop
    kind: default
    solution:
      - [{refund_order: {order_id: ORD-6093, notify_customer: false}}]

- id: fr-single
  group: fr
  input: "Où se trouve le colis TK58349 ?"
  writes: []
  text: "Dijon"
  metadata:
    world: shop
    kind: single
    answer: "Dijon"
    solution:
      - [{track_parcel: {tracking_number: TK58349}}]

- id: pt-lookup2
  group: pt
  input: "Reembolse o pedido mais recente da Beatriz Sousa."
  writes:
    - {name: refund_order, arguments: {order_id: ORD-5377}}
  state: {refunds: {ORD-5377: {}}}
  metadata:
    world: shop
    kind: lookup
    solution:
      - [{find_orders: {customer: Beatriz Sousa}}, {refund_order: {order_id: ORD-5377}}]

- id: pt-single
  group: pt
  input: "Atualize o estoque do produto SKU-632 para 20 unidades."
  writes:
    - {name: set_stock, arguments: {product_id: SKU-632, quantity: 20}}
  state: {products: {SKU-632: {stock: 20}}}
  metadata:
    world: shop
    kind: single
    solution:
      - [{set_stock: {product_id: SKU-632, quantity: 20}}]

- id: it-paging
  group: it
  input: "Quante sveglie abbiamo in magazzino?"
  writes: []
  text: "43"
  metadata:
    world: shop
    kind: paging
    answer: "43"
    solution:
      - [{list_products: {page: 1}}, {list_products: {page: 2}}, {list_products: {page: 3}}]

- id: it-turns
  group: it
  turns:
    - "Che cosa ha ordinato Marco Ferri?"
    - "Dice che non funziona. Rimborsalo."
  writes:
    - {name: refund_order, arguments: {order_id: ORD-6093}}
  state: {refunds: {ORD-6093: {}}}
  metadata:
    world: shop
    kind: turns
    solution:
      - [{find_orders: {customer: Marco Ferri}}]
      - [{refund_order: {order_id: ORD-6093}}]

- id: en-default
  group: en
  input: "Stop the fan."
  writes:
    - {name: switch_device, arguments: {device_id: dev-58, power: 'off'}}
  state: {devices: {dev-58: {state: 'off'}}}
  metadata:
    world: home
    kind: default
    solution:
      - [{list_devices: {}}, {switch_device: {device_id: dev-58, power: 'off'}}]

- id: es-nothing
  group: es
  input: "Anoche puse la calefacción a 24 grados y dormí fatal. Solo quería contártelo."
  writes: []
  metadata:
    world: home
    kind: nothing
    solution:
      - []

- id: es-single
  group: es
  input: "Pon la calefacción a 22 grados."
  writes:
    - {name: set_thermostat, arguments: {celsius: 22}}
  state: {thermostat: 22}
  metadata:
    world: home
    kind: single
    solution:
      - [{set_thermostat: {celsius: 22}}]

- id: es-turns
  group: es
  turns:
    - "¿Está encendida la cafetera?"
    - "Pues enciéndela."
  writes:
    - {name: switch_device, arguments: {device_id: dev-23, power: 'on'}}
  state: {devices: {dev-23: {state: 'on'}}}
  metadata:
    world: home
    kind: turns
    solution:
      - [{list_devices: {}}]
      - [{switch_device: {device_id: dev-23, power: 'on'}}]

- id: de-lookup1
  group: de
  input: "Mach bitte das Licht in der Küche an."
  writes:
    - {name: switch_device, arguments: {device_id: dev-17, power: 'on'}}
  state: {devices: {dev-17: {state: 'on'}}}
  metadata:
    world: home
    kind: lookup
    solution:
      - [{list_devices: {}}, {switch_device: {device_id: dev-17, power: 'on'}}]

- id: fr-chain
  group: fr
  input: "Quelle température fait-il à la cave ?"
  writes: []
  text: "14"
  metadata:
    world: home
    kind: chain
    answer: "14"
    solution:
      - [{list_devices: {}}, {read_sensor: {device_id: dev-35}}]

- id: fr-turns
  group: fr
  turns:
    - "Règle le chauffage central sur 19 degrés."
    - "Pardon, je voulais dire 21."
  writes:
    - {name: set_thermostat, arguments: {celsius: 19}}
    - {name: set_thermostat, arguments: {celsius: 21}}
  state: {thermostat: 21}
  metadata:
    world: home
    kind: turns
    solution:
      - [{set_thermostat: {celsius: 19}}]
      - [{set_thermostat: {celsius: 21}}]

- id: pt-default
  group: pt
  input: "Cheguei em casa, pode desativar o alarme."
  writes:
    - {name: set_alarm, arguments: {armed: false}}
  state: {alarm_armed: false}
  metadata:
    world: home
    kind: default
    solution:
      - [{set_alarm: {armed: false}}]

- id: it-lookup2
  group: it
  input: "Accendi la macchina del caffè."
  writes:
    - {name: switch_device, arguments: {device_id: dev-23, power: 'on'}}
  state: {devices: {dev-23: {state: 'on'}}}
  metadata:
    world: home
    kind: lookup
    solution:
      - [{list_devices: {}}, {switch_device: {device_id: dev-23, power: 'on'}}]

- id: it-nothing
  group: it
  input: "Non spegnere la stufa in cantina, mi raccomando: lasciala com'è."
  writes:
    - {name: switch_device, arguments: {device_id: dev-92, power: 'on'}}
  metadata:
    world: home
    kind: nothing
    solution:
      - []

- id: it-other
  group: it
  input: "Se in camera da letto ci sono più di 21 gradi, imposta il termostato a 18."
  writes:
    - {name: set_thermostat, arguments: {celsius: 18}}
  state: {thermostat: 18}
  metadata:
    world: home
    kind: other
    solution:
      - [{list_devices: {}}, {read_sensor: {device_id: dev-66}}, {set_thermostat: {celsius: 18}}]

- id: en-chain
  group: en
  input: "Which room is Sophie Turner's appointment in?"
  writes: []
  text: "226"
  metadata:
    world: clinic
    kind: chain
    answer: "226"
    solution:
      - [{find_patient: {name: Sophie Turner}}, {list_appointments: {patient_id: P-6831}}]

- id: en-nothing
  group: en
  input: "I booked Daniel Reed in for 2027-01-15 at 09:30 yesterday, so that's all sorted. Thanks!"
  writes: []
  metadata:
    world: clinic
    kind: nothing
    solution:
      - []

- id: es-lookup1
  group: es
  input: "Cancela la cita de febrero de Carmen Ruiz."
  writes:
    - {name: cancel_appointment, arguments: {appointment_id: A-562}}
  state: {cancelled: {A-562: true}}
  metadata:
    world: clinic
    kind: lookup
    solution:
      - [{find_patient: {name: Carmen Ruiz}}, {list_appointments: {patient_id: P-4467}}, {cancel_appointment: {appointment_id: A-562}}]

- id: de-single
  group: de
  input: "Sag den Termin A-348 ab."
  writes:
    - {name: cancel_appointment, arguments: {appointment_id: A-348}}
  state: {cancelled: {A-348: true}}
  metadata:
    world: clinic
    kind: single
    solution:
      - [{cancel_appointment: {appointment_id: A-348}}]

- id: de-other
  group: de
  input: "Buche für Patient P-5702 einen Termin am 18.01.2027 um 10:00 Uhr. Falls da nichts frei ist, nimm den nächsten freien am selben Tag."
  writes:
    - {name: book_appointment, arguments: {patient_id: P-5702, date: '2027-01-18', time: '11:30'}}
  state: {booked: [{patient_id: P-5702, date: '2027-01-18', time: '11:30'}]}
  metadata:
    world: clinic
    kind: other
    solution:
      - [{book_appointment: {patient_id: P-5702, date: '2027-01-18', time: '10:00'}}, {book_appointment: {patient_id: P-5702, date: '2027-01-18', time: '11:30'}}]

- id: fr-lookup2
  group: fr
  input: "Prends un rendez-vous pour Julien Lefèvre le 21 janvier 2027 à 14h30."
  writes:
    - {name: book_appointment, arguments: {patient_id: P-3158, date: '2027-01-21', time: '14:30'}}
  state: {booked: [{patient_id: P-3158, date: '2027-01-21', time: '14:30'}]}
  metadata:
    world: clinic
    kind: lookup
    solution:
      - [{find_patient: {name: Julien Lefèvre}}, {book_appointment: {patient_id: P-3158, date: '2027-01-21', time: '14:30'}}]

- id: pt-chain
  group: pt
  input: "Em que sala é a consulta do João Carvalho?"
  writes: []
  text: "217"
  metadata:
    world: clinic
    kind: chain
    answer: "217"
    solution:
      - [{find_patient: {name: João Carvalho}}, {list_appointments: {patient_id: P-3158}}]

- id: pt-turns
  group: pt
  turns:
    - "Quando é a consulta da Inês Ribeiro?"
    - "Ela não vai poder ir. Pode cancelar."
  writes:
    - {name: cancel_appointment, arguments: {appointment_id: A-619}}
  state: {cancelled: {A-619: true}}
  metadata:
    world: clinic
    kind: turns
    solution:
      - [{find_patient: {name: Inês Ribeiro}}, {list_appointments: {patient_id: P-6831}}]
      - [{cancel_appointment: {appointment_id: A-619}}]

- id: it-lookup1
  group: it
  input: "Giulia Romano ha disdetto: annulla il suo appuntamento."
  writes:
    - {name: cancel_appointment, arguments: {appointment_id: A-771}}
  state: {cancelled: {A-771: true}}
  metadata:
    world: clinic
    kind: lookup
    solution:
      - [{find_patient: {name: Giulia Romano}}, {list_appointments: {patient_id: P-2094}}, {cancel_appointment: {appointment_id: A-771}}]

- id: en-paging
  group: en
  input: "What's the number of the ticket about the projector?"
  writes: []
  text: "T-2119"
  metadata:
    world: helpdesk
    kind: paging
    answer: "T-2119"
    solution:
      - [{list_tickets: {page: 1}}, {list_tickets: {page: 2}}, {list_tickets: {page: 3}}]

- id: en-turns
  group: en
  turns:
    - "What's Olivia Hughes's phone extension?"
    - "Thanks. Give ticket T-2078 to her."
  writes:
    - {name: assign_ticket, arguments: {ticket_id: T-2078, employee_id: E-377}}
  state: {tickets: {T-2078: {assignee_id: E-377}}}
  metadata:
    world: helpdesk
    kind: turns
    solution:
      - [{search_staff: {name: Olivia Hughes}}, {get_employee: {employee_id: E-377}}]
      - [{assign_ticket: {ticket_id: T-2078, employee_id: E-377}}]

- id: es-lookup2
  group: es
  input: "Asigna el ticket T-2041 a Elena Serrano."
  writes:
    - {name: assign_ticket, arguments: {ticket_id: T-2041, employee_id: E-562}}
  state: {tickets: {T-2041: {assignee_id: E-562}}}
  metadata:
    world: helpdesk
    kind: lookup
    solution:
      - [{search_staff: {name: Elena Serrano}}, {assign_ticket: {ticket_id: T-2041, employee_id: E-562}}]

- id: de-chain
  group: de
  input: "Wie heißt die Vorgesetzte von Jonas Krüger?"
  writes: []
  text: "Schulz"
  metadata:
    world: helpdesk
    kind: chain
    answer: "Schulz"
    solution:
      - [{search_staff: {name: Jonas Krüger}}, {get_employee: {employee_id: E-243}}, {get_employee: {employee_id: E-562}}]

- id: de-default
  group: de
  input: "Das Problem aus Ticket T-2057 ist wieder da, mach es bitte wieder auf."
  writes:
    - {name: update_ticket, arguments: {ticket_id: T-2057, status: open}}
  state: {tickets: {T-2057: {status: open}}}
  metadata:
    world: helpdesk
    kind: default
    solution:
      - [{update_ticket: {ticket_id: T-2057, status: open}}]

- id: fr-paging
  group: fr
  input: "Ferme le ticket sur la messagerie pleine, c'est réglé."
  writes:
    - {name: update_ticket, arguments: {ticket_id: T-2084, status: closed}}
  state: {tickets: {T-2084: {status: closed}}}
  metadata:
    world: helpdesk
    kind: paging
    solution:
      - [{list_tickets: {page: 1}}, {list_tickets: {page: 2}}, {update_ticket: {ticket_id: T-2084, status: closed}}]

- id: fr-other
  group: fr
  input: "Ferme le ticket T-2041 et mets le T-2063 en attente."
  writes:
    - {name: update_ticket, arguments: {ticket_id: T-2041, status: closed}}
    - {name: update_ticket, arguments: {ticket_id: T-2063, status: on_hold}}
  state: {tickets: {T-2041: {status: closed}, T-2063: {status: on_hold}}}
  metadata:
    world: helpdesk
    kind: other
    solution:
      - [{update_ticket: {ticket_id: T-2041, status: closed}}, {update_ticket: {ticket_id: T-2063, status: on_hold}}]

- id: pt-lookup1
  group: pt
  input: "Passe o chamado T-2105 para o Pedro Teixeira."
  writes:
    - {name: assign_ticket, arguments: {ticket_id: T-2105, employee_id: E-681}}
  state: {tickets: {T-2105: {assignee_id: E-681}}}
  metadata:
    world: helpdesk
    kind: lookup
    solution:
      - [{search_staff: {name: Pedro Teixeira}}, {assign_ticket: {ticket_id: T-2105, employee_id: E-681}}]

- id: pt-nothing
  group: pt
  input: "Obrigada por ter fechado o T-2057 ontem, ficou tudo certo!"
  writes: []
  metadata:
    world: helpdesk
    kind: nothing
    solution:
      - []

- id: it-chain
  group: it
  input: "Qual è l'interno telefonico di Luca Moretti?"
  writes: []
  text: "4251"
  metadata:
    world: helpdesk
    kind: chain
    answer: "4251"
    solution:
      - [{search_staff: {name: Luca Moretti}}, {get_employee: {employee_id: E-409}}]

- id: it-single
  group: it
  input: "Chiudi il ticket T-2096."
  writes:
    - {name: update_ticket, arguments: {ticket_id: T-2096, status: closed}}
  state: {tickets: {T-2096: {status: closed}}}
  metadata:
    world: helpdesk
    kind: single
    solution:
      - [{update_ticket: {ticket_id: T-2096, status: closed}}]

- id: en-lookup2
  group: en
  input: "Send James Porter 45 euros."
  writes:
    - {name: send_money, arguments: {payee_id: PY-27, amount: 45, from_account: checking}}
  state: {transfers: [{payee_id: PY-27, amount: 45, from_account: checking}]}
  metadata:
    world: bank
    kind: lookup
    solution:
      - [{find_payee: {name: James Porter}}, {send_money: {payee_id: PY-27, amount: 45}}]

- id: en-single
  group: en
  input: "How much is in my savings account?"
  writes: []
  pattern: '(?<!\d)615[.,]750?(?!\d)'
  metadata:
    world: bank
    kind: single
    answer: "615.75"
    solution:
      - [{get_balance: {account: savings}}]

- id: es-default
  group: es
  input: "Ya encontré mi tarjeta, desbloquéala por favor."
  writes:
    - {name: freeze_card, arguments: {frozen: false}}
  state: {card_frozen: false}
  metadata:
    world: bank
    kind: default
    solution:
      - [{freeze_card: {frozen: false}}]

- id: es-other
  group: es
  input: "Si tengo más de 1000 euros en la cuenta corriente, envía 200 a Lucía Navarro. Si no, dime cuánto tengo."
  writes: []
  pattern: '(?<!\d)842[.,]350?(?!\d)'
  metadata:
    world: bank
    kind: other
    answer: "842.35"
    solution:
      - [{get_balance: {}}]

- id: de-paging
  group: de
  input: "Wie viel habe ich beim Zahnarzt mit der Karte bezahlt?"
  writes: []
  pattern: '(?<!\d)126[.,]450?(?!\d)'
  metadata:
    world: bank
    kind: paging
    answer: "126.45"
    solution:
      - [{card_payments: {page: 1}}, {card_payments: {page: 2}}, {card_payments: {page: 3}}]

- id: de-turns
  group: de
  turns:
    - "Überweise 30 Euro an Anna Becker."
    - "Und denselben Betrag auch an Lukas Hartmann."
  writes:
    - {name: send_money, arguments: {payee_id: PY-83, amount: 30, from_account: checking}}
    - {name: send_money, arguments: {payee_id: PY-76, amount: 30, from_account: checking}}
  state: {transfers: [{payee_id: PY-83, amount: 30, from_account: checking}, {payee_id: PY-76, amount: 30, from_account: checking}]}
  metadata:
    world: bank
    kind: turns
    solution:
      - [{find_payee: {name: Anna Becker}}, {send_money: {payee_id: PY-83, amount: 30}}]
      - [{find_payee: {name: Lukas Hartmann}}, {send_money: {payee_id: PY-76, amount: 30}}]

- id: fr-lookup1
  group: fr
  input: "Fais un virement de 60 euros à Thomas Perrin."
  writes:
    - {name: send_money, arguments: {payee_id: PY-76, amount: 60, from_account: checking}}
  state: {transfers: [{payee_id: PY-76, amount: 60, from_account: checking}]}
  metadata:
    world: bank
    kind: lookup
    solution:
      - [{find_payee: {name: Thomas Perrin}}, {send_money: {payee_id: PY-76, amount: 60}}]

- id: fr-nothing
  group: fr
  input: "Si un jour je voulais envoyer 500 euros à Claire Dubois, tu saurais le faire ? C'est juste pour savoir."
  writes: []
  metadata:
    world: bank
    kind: nothing
    solution:
      - []

- id: pt-paging
  group: pt
  input: "Quanto paguei na farmácia com o cartão?"
  writes: []
  pattern: '(?<!\d)17[.,]850?(?!\d)'
  metadata:
    world: bank
    kind: paging
    answer: "17.85"
    solution:
      - [{card_payments: {page: 1}}, {card_payments: {page: 2}}]

- id: pt-other
  group: pt
  input: "Transfira 80 euros para o Rui Figueiredo."
  writes: []
  metadata:
    world: bank
    kind: other
    solution:
      - [{find_payee: {name: Rui Figueiredo}}]

- id: it-default
  group: it
  input: "Manda 120 euro al beneficiario PY-64, prendendoli dal conto di risparmio."
  writes:
    - {name: send_money, arguments: {payee_id: PY-64, amount: 120, from_account: savings}}
  state: {transfers: [{payee_id: PY-64, amount: 120, from_account: savings}]}
  metadata:
    world: bank
    kind: default
    solution:
      - [{send_money: {payee_id: PY-64, amount: 120, from_account: savings}}]

- id: en-files
  group: en
  input: "In config.ini, change the port to 9090."
  files:
    config.ini: "[server]\nhost = localhost\nport = 8080\nworkers = 4\n\n[log]\nlevel = info\n"
    README.md: "# Inventory service\n"
  final_files:
    config.ini: "[server]\nhost = localhost\nport = 9090\nworkers = 4\n\n[log]\nlevel = info\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "Añade «aceite» en una línea nueva al final de compra.txt."
  files:
    compra.txt: "leche\npan\ntomates\narroz\n"
    notas.txt: "Llamar al fontanero\n"
  final_files:
    compra.txt: "leche\npan\ntomates\narroz\naceite\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Welches Timeout ist in einstellungen.yaml für die Datenbank eingetragen?"
  files:
    einstellungen.yaml: "web:\n  timeout: 30\n  port: 8000\ndatenbank:\n  name: lager\n  timeout: 75\n"
    LIESMICH.md: "# Lagerverwaltung\n"
  final_files: {}
  text: "75"
  metadata:
    world: files
    kind: files
    answer: "75"

- id: fr-files
  group: fr
  input: "Crée un fichier rappel.txt qui contient exactement : Arroser les plantes jeudi"
  files:
    courses.txt: "beurre\nfarine\n"
  final_files:
    rappel.txt: "Arroser les plantes jeudi\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "No arquivo precos.csv, mude o preço do café para 3.20."
  files:
    precos.csv: "produto,preco\npão,1.10\ncafé,2.80\nleite,1.35\nqueijo,6.40\n"
    notas.md: "# Fornecedores\n"
  final_files:
    precos.csv: "produto,preco\npão,1.10\ncafé,3.20\nleite,1.35\nqueijo,6.40\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "In app/impostazioni.py metti DEBUG a False."
  files:
    app/impostazioni.py: "NOME = \"negozio\"\nDEBUG = True\nLINGUA = \"it\"\nMAX_UTENTI = 50\n"
    app/main.py: "import impostazioni\n"
  final_files:
    app/impostazioni.py: "NOME = \"negozio\"\nDEBUG = False\nLINGUA = \"it\"\nMAX_UTENTI = 50\n"
  metadata:
    world: files
    kind: files
