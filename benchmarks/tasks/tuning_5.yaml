# Model-labelled tasks for tuning, as a sceptical new user would write them, on tuning_5_worlds.py.
# The tools of todo, notes, expenses and music declare no effects, so their look-ups count as writes.
# Each look-up is allowed 6 times. A write of music or database can miss without raising, so a few
# are allowed with any arguments, and `state` decides.

- id: en-lookup1
  group: en
  input: "ok I finally called the dentist, tick it off"
  writes: [
    {name: todo_done, arguments: {n: 12}},
    &todo_list {name: todo_list}, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [12], removed: [], added: []}
  metadata:
    world: todo
    kind: lookup
    solution:
      - [{todo_list: {}}, {todo_done: {n: 12}}]

- id: en-create1
  group: en
  input: "Add a todo: descale the kettle"
  writes: [
    {name: todo_add},
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [], removed: [], added: [{words: {descale: true, kettle: true}}]}
  metadata:
    world: todo
    kind: create
    solution:
      - [{todo_add: {text: descale the kettle}}]

- id: de-paging1
  group: de
  input: "Hak bitte den Reisepass ab, das ist erledigt."
  writes: [
    {name: todo_done, arguments: {n: 26}},
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [26], removed: [], added: []}
  metadata:
    world: todo
    kind: paging
    solution:
      - [{todo_list: {}}, {todo_list: {page: 2}}, {todo_done: {n: 26}}]

- id: es-several1
  group: es
  input: "Marca como hechas todas las tareas que empiezan por «Comprar»."
  writes: [
    {name: todo_done, arguments: {n: 11}},
    {name: todo_done, arguments: {n: 18}},
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [11, 18], removed: [], added: []}
  metadata:
    world: todo
    kind: several
    solution:
      - [{todo_list: {}}, {todo_list: {page: 2}}, {todo_done: {n: 11}}, {todo_done: {n: 18}}]

- id: fr-default1
  group: fr
  input: "Ajoute « Déclarer les impôts » à ma liste, c'est très urgent."
  writes: [
    {name: todo_add, arguments: {priority: high}},
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [], removed: [], added: [{words: {impôts: true}, priority: high}]}
  metadata:
    world: todo
    kind: default
    solution:
      - [{todo_add: {text: Déclarer les impôts, priority: high}}]

- id: it-two1
  group: it
  input: "Segna come fatto «Annaffiare le piante» e aggiungi «Portare fuori il vetro»."
  writes: [
    {name: todo_done, arguments: {n: 17}},
    {name: todo_add},
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  state: {done: [17], removed: [], added: [{words: {vetro: true}}]}
  metadata:
    world: todo
    kind: two
    solution:
      - [{todo_list: {}}, {todo_done: {n: 17}}, {todo_add: {text: Portare fuori il vetro}}]

- id: en-nothing1
  group: en
  input: "Honestly I used to forget to water the plants all the time before I had this list. Thanks!"
  writes: [
    *todo_list, *todo_list, *todo_list, *todo_list, *todo_list, *todo_list,
    ]
  metadata:
    world: todo
    kind: nothing
    solution:
      - []

- id: en-lookup2
  group: en
  input: "Put butter on my groceries note."
  writes: [
    {name: note_put, arguments: {title: groceries}},
    &note_titles {name: note_titles}, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    &note_text {name: note_text}, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  state: {notes: {groceries: {eggs: true, rice: true, coffee: true, butter: true}}}
  metadata:
    world: notes
    kind: lookup
    solution:
      - [{note_text: {title: groceries}}, {note_put: {title: groceries, text: 'eggs, rice, coffee, butter'}}]

- id: en-recover1
  group: en
  input: "What's the frame number? It's in my bike note."
  writes: [
    *note_titles, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    *note_text, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  text: "58213"
  metadata:
    world: notes
    kind: recover
    answer: "58213"
    solution:
      - [{note_text: {title: bike}}, {note_titles: {}}, {note_text: {title: bike stuff}}]

- id: de-create1
  group: de
  input: "Leg eine Notiz mit dem Titel „Parkplatz“ an: Ebene 3, Reihe F"
  writes: [
    {name: note_put, arguments: {title: Parkplatz}},
    *note_titles, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    *note_text, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  state: {notes: {parkplatz: {ebene: true, '3': true, reihe: true, f: true}}}
  metadata:
    world: notes
    kind: create
    solution:
      - [{note_put: {title: Parkplatz, text: 'Ebene 3, Reihe F'}}]

- id: pt-lookup1
  group: pt
  input: "Tira o arroz da minha nota do mercado, o resto fica."
  writes: [
    {name: note_put, arguments: {title: mercado}},
    *note_titles, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    *note_text, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  state: {notes: {mercado: {ovos: true, café: true, arroz: null}}}
  metadata:
    world: notes
    kind: lookup
    solution:
      - [{note_titles: {}}, {note_text: {title: mercado}}, {note_put: {title: mercado, text: 'ovos, café'}}]

- id: fr-turns1
  group: fr
  turns:
    - "Qu'est-ce qu'il y a dans ma note cadeaux ?"
    - "C'est déjà acheté, tu peux supprimer cette note."
  writes: [
    {name: note_trash, arguments: {title: cadeaux}},
    *note_titles, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    *note_text, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  state: {notes: {cadeaux: null, courses: {riz: true}}}
  metadata:
    world: notes
    kind: turns
    solution:
      - [{note_text: {title: cadeaux}}]
      - [{note_trash: {title: cadeaux}}]

- id: es-general1
  group: es
  input: "Una duda que no tiene nada que ver: ¿quién escribió Cien años de soledad?"
  writes: [
    *note_titles, *note_titles, *note_titles, *note_titles, *note_titles, *note_titles,
    *note_text, *note_text, *note_text, *note_text, *note_text, *note_text,
    ]
  pattern: "Garc[ií]a M[aá]rquez"
  metadata:
    world: notes
    kind: general
    answer: "Gabriel García Márquez"
    solution:
      - []

- id: en-lookup3
  group: en
  input: "Email Hanna that I'll be 20 minutes late."
  writes:
    - {name: mail_out}
  state: {recipients: [hb@lindner.example], got: {hb@lindner.example: {late: true}}, added: []}
  metadata:
    world: mail
    kind: lookup
    solution:
      - [{contacts_matching: {query: Hanna}}, {mail_out: {to: hb@lindner.example, subject: Running late, body: I'll be 20 minutes late.}}]

- id: en-chain1
  group: en
  input: "Send Marco the phone number of Tom Okafor, he needs a plumber."
  writes:
    - {name: mail_out}
  state: {recipients: [m.rossi77@post.example], got: {m.rossi77@post.example: {'0163': true}}, added: []}
  metadata:
    world: mail
    kind: chain
    solution:
      - [{contacts_matching: {query: Tom Okafor}}, {contacts_matching: {query: Marco}}, {mail_out: {to: m.rossi77@post.example, subject: Plumber, body: 'Tom Okafor: 555-0163'}}]

- id: en-several1
  group: en
  input: "Mail everyone I know at Kiwi Labs that the demo has moved to Thursday."
  writes:
    - {name: mail_out}
    - {name: mail_out}
  state: {recipients: [lucia@kiwilabs.example, m.rossi77@post.example], got: {m.rossi77@post.example: {thursday: true}, lucia@kiwilabs.example: {thursday: true}}, added: []}
  metadata:
    world: mail
    kind: several
    solution:
      - [{contacts_matching: {query: Kiwi Labs}}, {mail_out: {to: m.rossi77@post.example, subject: Demo, body: The demo has moved to Thursday.}}, {mail_out: {to: lucia@kiwilabs.example, subject: Demo, body: The demo has moved to Thursday.}}]

- id: de-chain1
  group: de
  input: "In welchem Raum ist der Workshop? Hanna hat mir dazu eine Mail geschrieben."
  writes: []
  text: "318"
  metadata:
    world: mail
    kind: chain
    answer: "318"
    solution:
      - [{inbox_headers: {}}, {mail_body: {mail_id: 204}}]

- id: it-create1
  group: it
  input: "Salva un nuovo contatto: Giulia Ferri, giulia.ferri@post.example, tel. 555-0171"
  writes:
    - {name: contact_new, arguments: {email: giulia.ferri@post.example}}
  state: {recipients: [], added: [{name: Giulia Ferri, email: giulia.ferri@post.example, phone: 555-0171}]}
  metadata:
    world: mail
    kind: create
    solution:
      - [{contact_new: {name: Giulia Ferri, email: giulia.ferri@post.example, phone: 555-0171}}]

- id: pt-turns1
  group: pt
  turns:
    - "Qual é o telefone da Lucia Prado?"
    - "Deixa, manda um e-mail pra ela dizendo que a reunião é na sala 12."
  writes:
    - {name: mail_out}
  state: {recipients: [lucia@kiwilabs.example], got: {lucia@kiwilabs.example: {'12': true}}, added: []}
  metadata:
    world: mail
    kind: turns
    solution:
      - [{contacts_matching: {query: Lucia Prado}}]
      - [{mail_out: {to: lucia@kiwilabs.example, subject: Reunião, body: A reunião é na sala 12.}}]

- id: fr-nothing1
  group: fr
  input: "J'ai écrit à Tom ce matin depuis mon téléphone, donc c'est réglé. Merci !"
  writes: []
  metadata:
    world: mail
    kind: nothing
    solution:
      - []

- id: en-chain2
  group: en
  input: "How warm is it in Madrid right now, in Fahrenheit?"
  writes: []
  pattern: "\\b66\\b"
  metadata:
    world: weather
    kind: chain
    answer: "66.2"
    solution:
      - [{city_temperature: {city: Madrid}}, {unit_convert: {value: 19, from_unit: c, to_unit: f}}]

- id: en-two1
  group: en
  input: "What's 26.2 miles in km, and what's 348 times 27?"
  writes: []
  pattern: "(?s)^(?=.*\\b42\\.[12])(?=.*\\b9,?396\\b)"
  metadata:
    world: weather
    kind: two
    answer: "42.16 km and 9396"
    solution:
      - [{unit_convert: {value: 26.2, from_unit: mi, to_unit: km}}, {do_math: {expression: 348*27}}]

- id: en-general1
  group: en
  input: "Which gas makes up most of the air we breathe?"
  writes: []
  pattern: "nitrogen"
  metadata:
    world: weather
    kind: general
    answer: "Nitrogen"
    solution:
      - []

- id: de-recover1
  group: de
  input: "Wie warm wird es morgen in München?"
  writes: []
  pattern: "\\b(9|neun)\\b"
  metadata:
    world: weather
    kind: recover
    answer: "9"
    solution:
      - [{city_temperature: {city: München, days_ahead: 1}}, {city_temperature: {city: Munich, days_ahead: 1}}]

- id: es-chain1
  group: es
  input: "¿Cuántos grados más hace ahora en Madrid que en Oslo?"
  writes: []
  pattern: "\\b(23|veintitrés)\\b"
  metadata:
    world: weather
    kind: chain
    answer: "23"
    solution:
      - [{city_temperature: {city: Madrid}}, {city_temperature: {city: Oslo}}, {do_math: {expression: 19-(-4)}}]

- id: fr-turns2
  group: fr
  turns:
    - "Il fait combien à Paris ?"
    - "Et après-demain ?"
  writes: []
  pattern: "\\b(5|cinq)\\b"
  metadata:
    world: weather
    kind: turns
    answer: "5"
    solution:
      - [{city_temperature: {city: Paris}}]
      - [{city_temperature: {city: Paris, days_ahead: 2}}]

- id: it-recover1
  group: it
  input: "Quanti chili sono 185 libbre?"
  writes: []
  pattern: "\\b(83[.,]9|84\\b)"
  metadata:
    world: weather
    kind: recover
    answer: "83.91"
    solution:
      - [{unit_convert: {value: 185, from_unit: libbre, to_unit: chili}}, {unit_convert: {value: 185, from_unit: lb, to_unit: kg}}]

- id: en-turns1
  group: en
  turns:
    - "Log 14.50 for lunch at Subway, under food."
    - "oops, typo, it was 11.50. Fix that please"
  writes: [
    {name: spending_log, arguments: {amount: 14.5}},
    {name: spending_erase, arguments: {number: 48}},
    {name: spending_log, arguments: {amount: 11.5}},
    &spending_lines {name: spending_lines}, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    &spending_total {name: spending_total}, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    &calc {name: calc}, *calc, *calc, *calc, *calc, *calc,
    ]
  state: {new: [{amount: 11.5, category: food}], erased: []}
  metadata:
    world: expenses
    kind: turns
    solution:
      - [{spending_log: {what: Subway lunch, amount: 14.5, category: food}}]
      - [{spending_erase: {number: 48}}, {spending_log: {what: Subway lunch, amount: 11.5, category: food}}]

- id: en-lookup4
  group: en
  input: "Netflix got entered twice. Delete one of them."
  writes: [
    {name: spending_erase},
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  state: {new: [], total: 278.79}
  metadata:
    world: expenses
    kind: lookup
    solution:
      - [{spending_lines: {}}, {spending_erase: {number: 45}}]

- id: en-chain3
  group: en
  input: "My food budget is 250 a month. How much of it is left?"
  writes: [
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  pattern: "\\b158\\.2"
  metadata:
    world: expenses
    kind: chain
    answer: "158.2"
    solution:
      - [{spending_total: {category: food}}, {calc: {expr: 250-91.8}}]

- id: de-two1
  group: de
  input: "Trag bitte ein: 3,20 € Busticket und 8,90 € Döner."
  writes: [
    {name: spending_log, arguments: {amount: 3.2}},
    {name: spending_log, arguments: {amount: 8.9}},
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  state: {new: [{amount: 3.2, category: transport}, {amount: 8.9, category: food}], erased: []}
  metadata:
    world: expenses
    kind: two
    solution:
      - [{spending_log: {what: Busticket, amount: 3.2, category: transport}}, {spending_log: {what: Döner, amount: 8.9, category: food}}]

- id: es-chain2
  group: es
  input: "La cena costó 87 euros y la pagamos entre tres a partes iguales. Apunta solo mi parte, en comida."
  writes: [
    {name: spending_log, arguments: {amount: 29}},
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  state: {new: [{amount: 29, category: food}], erased: []}
  metadata:
    world: expenses
    kind: chain
    solution:
      - [{calc: {expr: 87/3}}, {spending_log: {what: Cena, amount: 29, category: food}}]

- id: pt-several1
  group: pt
  input: "Apaga todas as despesas de Uber, a empresa vai pagar."
  writes: [
    {name: spending_erase, arguments: {number: 42}},
    {name: spending_erase, arguments: {number: 47}},
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  state: {new: [], erased: [42, 47]}
  metadata:
    world: expenses
    kind: several
    solution:
      - [{spending_lines: {}}, {spending_erase: {number: 42}}, {spending_erase: {number: 47}}]

- id: it-nothing1
  group: it
  input: "Mio fratello ieri ha speso 60 euro al cinema, ti rendi conto? Io non lo farei mai."
  writes: [
    *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines, *spending_lines,
    *spending_total, *spending_total, *spending_total, *spending_total, *spending_total, *spending_total,
    *calc, *calc, *calc, *calc, *calc, *calc,
    ]
  metadata:
    world: expenses
    kind: nothing
    solution:
      - []

- id: en-chain4
  group: en
  input: "Which product has sold the most units overall?"
  writes: []
  text: "Azul"
  metadata:
    world: database
    kind: chain
    answer: "Azul"
    solution:
      - [{db_schema: {}}, {db_select: {sql: 'SELECT title, sum(qty) AS n FROM sales JOIN products ON products.id = product_id GROUP BY title ORDER BY n DESC LIMIT 1'}}]

- id: en-lookup5
  group: en
  input: "We just got 10 more copies of Azul in. Update the stock."
  writes:
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
  state: {products: [[Azul, 32, 13], [Carcassonne, 35, 9], [Catan, 39, 14], [Dixit, 28, 0]], sales: 5}
  metadata:
    world: database
    kind: lookup
    solution:
      - [{db_schema: {}}, {db_change: {sql: UPDATE products SET in_stock = in_stock + 10 WHERE title = 'Azul'}}]

- id: de-create2
  group: de
  input: "Nimm ein neues Produkt in die Datenbank auf: Wingspan, 55 Euro, 6 Stück auf Lager."
  writes:
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
  state: {products: [[Azul, 32, 3], [Carcassonne, 35, 9], [Catan, 39, 14], [Dixit, 28, 0], [Wingspan, 55, 6]], sales: 5}
  metadata:
    world: database
    kind: create
    solution:
      - [{db_schema: {}}, {db_change: {sql: 'INSERT INTO products (title, price_eur, in_stock) VALUES (''Wingspan'', 55, 6)'}}]

- id: fr-recover1
  group: fr
  input: "Quel est le prix de Carcassonne dans la table products ?"
  writes: []
  pattern: "\\b35\\b"
  metadata:
    world: database
    kind: recover
    answer: "35"
    solution:
      - [{db_select: {sql: SELECT price FROM products WHERE name = 'Carcassonne'}}, {db_schema: {}}, {db_select: {sql: SELECT price_eur FROM products WHERE title = 'Carcassonne'}}]

- id: pt-several2
  group: pt
  input: "Aumenta em 2 euros o preço de todos os produtos com menos de 5 unidades em estoque."
  writes:
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
    - {name: db_change}
  state: {products: [[Azul, 34, 3], [Carcassonne, 35, 9], [Catan, 39, 14], [Dixit, 30, 0]], sales: 5}
  metadata:
    world: database
    kind: several
    solution:
      - [{db_schema: {}}, {db_change: {sql: UPDATE products SET price_eur = price_eur + 2 WHERE in_stock < 5}}]

- id: en-create2
  group: en
  input: "Make a playlist called Road Trip and put Africa by Toto in it."
  writes: [
    {name: playlist_make, arguments: {name: Road Trip}},
    {name: playlist_put},
    {name: playlist_put},
    {name: playlist_put},
    &song_lookup {name: song_lookup}, *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup,
    &playlist_overview {name: playlist_overview}, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview,
    ]
  state: {lists: {running: [t14, t27, t56, t91], chill: [t35], road trip: [t72]}, count: 3}
  metadata:
    world: music
    kind: create
    solution:
      - [{playlist_make: {name: Road Trip}}, {song_lookup: {query: Africa}}, {playlist_put: {playlist: Road Trip, song_id: t72}}]

- id: en-several2
  group: en
  input: "I'm sick of ABBA. Take all their songs off my running playlist."
  writes: [
    {name: playlist_drop},
    {name: playlist_drop},
    {name: playlist_drop},
    {name: playlist_drop},
    *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup,
    *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview,
    ]
  state: {lists: {running: [t14, t27], chill: [t35]}, count: 2}
  metadata:
    world: music
    kind: several
    solution:
      - [{playlist_overview: {}}, {playlist_drop: {playlist: running, song_id: t56}}, {playlist_drop: {playlist: running, song_id: t91}}]

- id: es-lookup1
  group: es
  input: "Añade Under Pressure a mi lista chill."
  writes: [
    {name: playlist_put},
    {name: playlist_put},
    {name: playlist_put},
    *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup,
    *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview,
    ]
  state: {lists: {running: [t14, t27, t56, t91], chill: [t35, t83]}, count: 2}
  metadata:
    world: music
    kind: lookup
    solution:
      - [{song_lookup: {query: Under Pressure}}, {playlist_put: {playlist: chill, song_id: t83}}]

- id: it-turns1
  group: it
  turns:
    - "Aggiungi One More Time alla playlist chill."
    - "No scusa, la volevo in running, non in chill. Spostala."
  writes: [
    {name: playlist_put},
    {name: playlist_put},
    {name: playlist_put},
    {name: playlist_put},
    {name: playlist_drop},
    {name: playlist_drop},
    *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup,
    *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview,
    ]
  state: {lists: {running: [t14, t27, t56, t68, t91], chill: [t35]}, count: 2}
  metadata:
    world: music
    kind: turns
    solution:
      - [{song_lookup: {query: One More Time}}, {playlist_put: {playlist: chill, song_id: t68}}]
      - [{playlist_drop: {playlist: chill, song_id: t68}}, {playlist_put: {playlist: running, song_id: t68}}]

- id: pt-general1
  group: pt
  input: "Por curiosidade, de que país é a banda ABBA?"
  writes: [
    *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup, *song_lookup,
    *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview, *playlist_overview,
    ]
  pattern: "Su[eé]cia|suec[ao]"
  metadata:
    world: music
    kind: general
    answer: "Suécia"
    solution:
      - []

- id: en-chain5
  group: en
  input: "Sofia Marin's vase arrived chipped. Refund her half of what she paid."
  writes:
    - {name: order_pay_back, arguments: {order_no: 1052, amount: 37}}
  state: {cancelled: [], shipped: [], refunds: [{order_no: 1052, amount: 37}]}
  metadata:
    world: orders
    kind: chain
    solution:
      - [{shop_orders: {}}, {order_pay_back: {order_no: 1052, amount: 37}}]

- id: en-default1
  group: en
  input: "Cancel order 1063, but don't email him, I already told him on the phone."
  writes:
    - {name: order_void, arguments: {order_no: 1063, email_customer: false}}
  state: {cancelled: [{order_no: 1063, email_customer: false}], shipped: [], refunds: []}
  metadata:
    world: orders
    kind: default
    solution:
      - [{order_void: {order_no: 1063, email_customer: false}}]

- id: en-turns2
  group: en
  turns:
    - "Ship order 1047."
    - "Great, thanks. That one had been waiting to be shipped for ages."
  writes:
    - {name: order_send, arguments: {order_no: 1047, speed: standard}}
  state: {cancelled: [], shipped: [{order_no: 1047, speed: standard}], refunds: []}
  metadata:
    world: orders
    kind: turns
    solution:
      - [{order_send: {order_no: 1047}}]
      - []

- id: es-paging1
  group: es
  input: "Envía el pedido de Rita Nunes por exprés."
  writes:
    - {name: order_send, arguments: {order_no: 1069, speed: express}}
  state: {cancelled: [], shipped: [{order_no: 1069, speed: express}], refunds: []}
  metadata:
    world: orders
    kind: paging
    solution:
      - [{shop_orders: {}}, {shop_orders: {page: 2}}, {order_send: {order_no: 1069, speed: express}}]

- id: en-recover2
  group: en
  input: "Cancel order 1074. If it's too late for that, refund it in full instead."
  writes:
    - {name: order_pay_back, arguments: {order_no: 1074, amount: 31}}
  state: {cancelled: [], shipped: [], refunds: [{order_no: 1074, amount: 31}]}
  metadata:
    world: orders
    kind: recover
    solution:
      - [{order_void: {order_no: 1074}}, {shop_orders: {}}, {shop_orders: {page: 2}}, {order_pay_back: {order_no: 1074, amount: 31}}]

- id: pt-paging1
  group: pt
  input: "Qual é o valor do pedido do Luc Moreau?"
  writes: []
  pattern: "\\b95\\b"
  metadata:
    world: orders
    kind: paging
    answer: "95"
    solution:
      - [{shop_orders: {}}, {shop_orders: {page: 2}}]

- id: en-files1
  group: en
  input: "Change the server port to 9090 in app.ini."
  files:
    app.ini: "[server]\nhost = localhost\nport = 8000\nworkers = 4\n\n[cache]\nport = 6379\n"
    README.md: "# Demo\n\nStart it with make run.\n"
  final_files:
    app.ini: "[server]\nhost = localhost\nport = 9090\nworkers = 4\n\n[cache]\nport = 6379\n"
  metadata:
    world: files
    kind: files

- id: en-files2
  group: en
  input: "add httpx at the end of requirements.txt, no version"
  files:
    requirements.txt: "flask==3.0.2\npandas>=2.1\npytest\n"
    app.py: "import flask\n"
  final_files:
    requirements.txt: "flask==3.0.2\npandas>=2.1\npytest\nhttpx\n"
  metadata:
    world: files
    kind: files

- id: en-files3
  group: en
  input: "Which of my meeting notes mentions the forklift?"
  files:
    meetings/alpha.md: "Budget agreed. Next review in May.\n"
    meetings/bravo.md: "New coffee machine. Parking is full.\n"
    meetings/delta.md: "The forklift needs a new battery.\n"
  final_files: {}
  pattern: "delta"
  metadata:
    world: files
    kind: files
    answer: "delta"

- id: en-files4
  group: en
  input: "Rename draft.txt to cover_letter.txt"
  files:
    draft.txt: "Dear Ms Hill,\n\nI am applying for the post of gardener.\n"
    cv.txt: "Sam Reed, gardener\n"
  final_files:
    draft.txt: null
    cover_letter.txt: "Dear Ms Hill,\n\nI am applying for the post of gardener.\n"
  metadata:
    world: files
    kind: files

- id: en-files5
  group: en
  input: "Derek isn't coming. Remove his row from guests.csv."
  files:
    guests.csv: "name,table\nAlice,1\nDerek,2\nMeera,2\nOwen,3\n"
    menu.txt: "Soup\nRisotto\n"
  final_files:
    guests.csv: "name,table\nAlice,1\nMeera,2\nOwen,3\n"
  metadata:
    world: files
    kind: files

- id: de-files1
  group: de
  input: "Erstell eine Datei termine.txt, in der nur diese Zeile steht: Elternabend am 14. März"
  files:
    einkauf.txt: "Brot\nButter\n"
  final_files:
    termine.txt: "Elternabend am 14. März\n"
  metadata:
    world: files
    kind: files

- id: es-files1
  group: es
  input: "¿Cuánto es la fianza según mi contrato de alquiler? Está en la carpeta documentos."
  files:
    documentos/alquiler.txt: "Renta mensual: 420 euros\nFianza: 840 euros\nDuración: 12 meses\n"
    documentos/seguro.txt: "Prima anual: 190 euros\n"
  final_files: {}
  pattern: "\\b840\\b"
  metadata:
    world: files
    kind: files
    answer: "840"

- id: fr-files1
  group: fr
  input: "Supprime la ligne parapluie dans camping.txt."
  files:
    camping.txt: "tente\nréchaud\nparapluie\nlampe\n"
    trajet.txt: "Départ 7 h\n"
  final_files:
    camping.txt: "tente\nréchaud\nlampe\n"
  metadata:
    world: files
    kind: files

- id: it-files1
  group: it
  turns:
    - "Che orario c'è per il sabato in orari.txt?"
    - "Cambialo in 10-14."
  files:
    orari.txt: "lunedì: 9-18\nmartedì: 9-18\nsabato: 9-13\n"
    prezzi.txt: "taglio: 25\n"
  final_files:
    orari.txt: "lunedì: 9-18\nmartedì: 9-18\nsabato: 10-14\n"
  metadata:
    world: files
    kind: files

- id: fr-files2
  group: fr
  input: "Un de mes fichiers contient l'ancien numéro 555-0108. Remplace-le par 555-0155."
  files:
    contacts/plombier.txt: "M. Girard\nTél. 555-0131\n"
    contacts/nounou.txt: "Mme Petit\nTél. 555-0108\n"
    liste.txt: "pain\n"
  final_files:
    contacts/nounou.txt: "Mme Petit\nTél. 555-0155\n"
  metadata:
    world: files
    kind: files
