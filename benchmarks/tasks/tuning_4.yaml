# A fourth set of model-labelled tasks for tuning, on tuning_4_worlds.py.
# One world's tools declare no effects, so its look-up is allowed 8 times and each of its setters twice.

- id: en-lookup1
  group: en
  input: "Two seats for the 9pm Marabou, please."
  writes:
    - {name: reserve_seats, arguments: {screening_id: 2637, seats: 2, fare: standard}}
  state: {reserved: [{screening_id: 2637, seats: 2, fare: standard}]}
  metadata:
    world: cinema
    kind: lookup
    solution:
      - [{get_films: {}}, {get_screenings: {film_id: 41}}, {reserve_seats: {screening_id: 2637, seats: 2, fare: standard}}]

- id: pt-lookup1
  group: pt
  input: "Reserva 3 lugares para Kilimanjaro hoje à noite."
  writes:
    - {name: reserve_seats, arguments: {screening_id: 2651, seats: 3, fare: standard}}
  state: {reserved: [{screening_id: 2651, seats: 3, fare: standard}]}
  metadata:
    world: cinema
    kind: lookup
    solution:
      - [{get_films: {}}, {get_screenings: {film_id: 58}}, {reserve_seats: {screening_id: 2651, seats: 3, fare: standard}}]

- id: es-chain
  group: es
  input: "¿Cuántas butacas quedan libres hoy para Tango Zero?"
  writes: []
  text: "55"
  metadata:
    world: cinema
    kind: chain
    answer: "55"
    solution:
      - [{get_films: {}}, {get_screenings: {film_id: 86}}]

- id: it-chain
  group: it
  input: "Quanti posti liberi ci sono ancora per Odessa Blue delle 19:30?"
  writes: []
  text: "36"
  metadata:
    world: cinema
    kind: chain
    answer: "36"
    solution:
      - [{get_films: {}}, {get_screenings: {film_id: 73}}]

- id: de-default
  group: de
  input: "Reservier bitte 4 Plätze für die Vorstellung 2712, zum Studentenpreis."
  writes:
    - {name: reserve_seats, arguments: {screening_id: 2712, seats: 4, fare: student}}
  state: {reserved: [{screening_id: 2712, seats: 4, fare: student}]}
  metadata:
    world: cinema
    kind: default
    solution:
      - [{reserve_seats: {screening_id: 2712, seats: 4, fare: student}}]

- id: fr-turns
  group: fr
  turns:
    - "À quelle heure passe Odessa Blue aujourd'hui ?"
    - "Réserve-moi 2 places pour la première séance."
  writes:
    - {name: reserve_seats, arguments: {screening_id: 2679, seats: 2, fare: standard}}
  state: {reserved: [{screening_id: 2679, seats: 2, fare: standard}]}
  metadata:
    world: cinema
    kind: turns
    solution:
      - [{get_films: {}}, {get_screenings: {film_id: 73}}]
      - [{reserve_seats: {screening_id: 2679, seats: 2, fare: standard}}]

- id: es-single
  group: es
  input: "Anula la reserva 90428, por favor."
  writes:
    - {name: cancel_booking, arguments: {booking_id: 90428}}
  state: {cancelled: [90428]}
  metadata:
    world: cinema
    kind: single
    solution:
      - [{cancel_booking: {booking_id: 90428}}]

- id: en-nothing
  group: en
  input: "We might go and see Kilimanjaro tonight, but don't book yet, I still need to find a babysitter."
  writes: []
  metadata:
    world: cinema
    kind: nothing
    solution:
      - []

- id: de-lookup1
  group: de
  input: "Dirk Hasse hat gerade seinen Anzug abgeholt, bitte eintragen. Das Hemd holt er ein andermal."
  writes:
    - {name: collected, arguments: {slip: M157}}
  state: {slips: {M157: {status: picked up}}}
  metadata:
    world: cleaners
    kind: lookup
    solution:
      - [{findslips: {customer: Dirk Hasse}}, {collected: {slip: M157}}]

- id: fr-lookup1
  group: fr
  input: "Envoie un SMS à Josiane Vasseur pour lui dire que sa robe est prête."
  writes:
    - {name: textcustomer, arguments: {slip: R736}}
  state: {texts: [R736]}
  metadata:
    world: cleaners
    kind: lookup
    solution:
      - [{findslips: {customer: Josiane Vasseur}}, {textcustomer: {slip: R736}}]

- id: es-lookup1
  group: es
  input: "Celia Quintana ya se ha llevado su falda, márcala como recogida."
  writes:
    - {name: collected, arguments: {slip: W845}}
  state: {slips: {W845: {status: picked up}}}
  metadata:
    world: cleaners
    kind: lookup
    solution:
      - [{findslips: {customer: Celia Quintana}}, {collected: {slip: W845}}]

- id: en-chain
  group: en
  input: "Which hook is Gareth Finch's order on?"
  writes: []
  text: "112"
  metadata:
    world: cleaners
    kind: chain
    answer: "112"
    solution:
      - [{findslips: {customer: Gareth Finch}}, {whichhook: {slip: T619}}]

- id: pt-paging
  group: pt
  input: "Quanto a gente cobra para lavar um edredom?"
  writes: []
  text: "34"
  metadata:
    world: cleaners
    kind: paging
    answer: "34"
    solution:
      - [{pricelist: {page: 1}}, {pricelist: {page: 2}}, {pricelist: {page: 3}}]

- id: fr-paging
  group: fr
  input: "C'est combien, le nettoyage d'un manteau ?"
  writes: []
  text: "19"
  metadata:
    world: cleaners
    kind: paging
    answer: "19"
    solution:
      - [{pricelist: {page: 1}}, {pricelist: {page: 2}}]

- id: it-turns
  group: it
  turns:
    - "A che gancio è appeso il cappotto di Ornella Basile?"
    - "Trovato, gliel'ho appena consegnato. Segnalo come ritirato."
  writes:
    - {name: collected, arguments: {slip: K482}}
  state: {slips: {K482: {status: picked up}}}
  metadata:
    world: cleaners
    kind: turns
    solution:
      - [{findslips: {customer: Ornella Basile}}, {whichhook: {slip: K482}}]
      - [{collected: {slip: K482}}]

- id: de-single
  group: de
  input: "An welchem Haken hängt der Auftrag R736?"
  writes: []
  text: "75"
  metadata:
    world: cleaners
    kind: single
    answer: "75"
    solution:
      - [{whichhook: {slip: R736}}]

- id: pt-nothing
  group: pt
  input: "Não precisa mandar mensagem pro Wagner Bastos, já falei com ele. Ele vem buscar o terno amanhã."
  writes: []
  metadata:
    world: cleaners
    kind: nothing
    solution:
      - []

- id: it-lookup1
  group: it
  input: "Pubblica la puntata con Loredana Sala."
  writes:
    - {name: publish_episode, arguments: {slug: s3-crumb, audience: everyone}}
  state: {published: [{slug: s3-crumb, audience: everyone}]}
  metadata:
    world: podcast
    kind: lookup
    solution:
      - [{episode_index: {}}, {publish_episode: {slug: s3-crumb, audience: everyone}}]

- id: en-lookup2
  group: en
  input: "Rename the lighthouse episode to \"The Last Keeper\"."
  writes:
    - {name: retitle_episode, arguments: {slug: s2-beacon, title: The Last Keeper}}
  state: {episodes: {s2-beacon: {title: The Last Keeper}}}
  metadata:
    world: podcast
    kind: lookup
    solution:
      - [{episode_index: {}}, {retitle_episode: {slug: s2-beacon, title: The Last Keeper}}]

- id: fr-chain
  group: fr
  input: "L'épisode sur les abeilles a fait combien de téléchargements cette semaine ?"
  writes: []
  text: "46"
  metadata:
    world: podcast
    kind: chain
    answer: "46"
    solution:
      - [{episode_index: {}}, {episode_downloads: {slug: s2-apiary}}]

- id: es-default
  group: es
  input: "Publica el episodio s3-magma, pero solo para suscriptores."
  writes:
    - {name: publish_episode, arguments: {slug: s3-magma, audience: subscribers}}
  state: {published: [{slug: s3-magma, audience: subscribers}]}
  metadata:
    world: podcast
    kind: default
    solution:
      - [{publish_episode: {slug: s3-magma, audience: subscribers}}]

- id: pt-default
  group: pt
  input: "Quantos downloads o episódio s2-beacon teve no total, desde que saiu?"
  writes: []
  text: "692"
  metadata:
    world: podcast
    kind: default
    answer: "692"
    solution:
      - [{episode_downloads: {slug: s2-beacon, period: all_time}}]

- id: en-paging
  group: en
  input: "How much does Quillo pay us per episode?"
  writes: []
  text: "310"
  metadata:
    world: podcast
    kind: paging
    answer: "310"
    solution:
      - [{sponsor_deals: {}}, {sponsor_deals: {page_token: CgQx}}]

- id: it-paging
  group: it
  input: "Quanto ci paga Zenbike a puntata?"
  writes: []
  text: "275"
  metadata:
    world: podcast
    kind: paging
    answer: "275"
    solution:
      - [{sponsor_deals: {}}, {sponsor_deals: {page_token: CgQx}}, {sponsor_deals: {page_token: Hn8z}}]

- id: de-turns
  group: de
  turns:
    - "Welche Folgen sind noch nicht veröffentlicht?"
    - "Die mit den Vulkanen ist fertig, die kannst du veröffentlichen."
    - "Prima, danke dir!"
  writes:
    - {name: publish_episode, arguments: {slug: s3-magma, audience: everyone}}
  state: {published: [{slug: s3-magma, audience: everyone}]}
  metadata:
    world: podcast
    kind: turns
    solution:
      - [{episode_index: {}}]
      - [{publish_episode: {slug: s3-magma, audience: everyone}}]
      - []

- id: fr-nothing
  group: fr
  input: "L'épisode sur le pain n'est pas encore monté, on le laisse en brouillon pour l'instant."
  writes: []
  metadata:
    world: podcast
    kind: nothing
    solution:
      - []

- id: es-lookup2
  group: es
  input: "Rocío Salgado me ha confirmado que viene a la boda, apúntalo."
  writes:
    - {name: rsvp, arguments: {email: bluejay@post.example, coming: true}}
    - {name: rsvp, arguments: {email: bluejay@post.example, coming: true}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {bluejay@post.example: {coming: true}}}
  metadata:
    world: wedding
    kind: lookup
    solution:
      - [{invitees: {name: Rocío Salgado}}, {rsvp: {email: bluejay@post.example, coming: true}}]

- id: fr-lookup2
  group: fr
  input: "Thibault Carré prendra finalement le menu végétarien, tu peux le noter ?"
  writes:
    - {name: choose_meal, arguments: {email: dk1979@post.example, meal: vegetarian}}
    - {name: choose_meal, arguments: {email: dk1979@post.example, meal: vegetarian}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {dk1979@post.example: {meal: vegetarian}}}
  metadata:
    world: wedding
    kind: lookup
    solution:
      - [{invitees: {name: Thibault Carré}}, {choose_meal: {email: dk1979@post.example, meal: vegetarian}}]

- id: pt-lookup2
  group: pt
  input: "Muda o Renato Falcão para a mesa 5."
  writes:
    - {name: seat_at_table, arguments: {email: oldoak@post.example, table: 5}}
    - {name: seat_at_table, arguments: {email: oldoak@post.example, table: 5}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {oldoak@post.example: {table: 5}}}
  metadata:
    world: wedding
    kind: lookup
    solution:
      - [{invitees: {name: Renato Falcão}}, {seat_at_table: {email: oldoak@post.example, table: 5}}]

- id: en-turns
  group: en
  turns:
    - "Which table is Lucy Pemberton on?"
    - "Move Dennis Okafor to that table too."
  writes:
    - {name: seat_at_table, arguments: {email: dk1979@post.example, table: 14}}
    - {name: seat_at_table, arguments: {email: dk1979@post.example, table: 14}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {dk1979@post.example: {table: 14}}}
  metadata:
    world: wedding
    kind: turns
    solution:
      - [{invitees: {name: Lucy Pemberton}}]
      - [{invitees: {name: Dennis Okafor}}, {seat_at_table: {email: dk1979@post.example, table: 14}}]

- id: pt-turns
  group: pt
  turns:
    - "A Cecília Prado escolheu qual prato?"
    - "Troca para carne, por favor."
  writes:
    - {name: choose_meal, arguments: {email: teapot4@post.example, meal: meat}}
    - {name: choose_meal, arguments: {email: teapot4@post.example, meal: meat}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {teapot4@post.example: {meal: meat}}}
  metadata:
    world: wedding
    kind: turns
    solution:
      - [{invitees: {name: Cecília Prado}}]
      - [{choose_meal: {email: teapot4@post.example, meal: meat}}]

- id: it-single
  group: it
  input: "Segna che marigold@post.example non viene al matrimonio."
  writes:
    - {name: rsvp, arguments: {email: marigold@post.example, coming: false}}
    - {name: rsvp, arguments: {email: marigold@post.example, coming: false}}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  state: {guests: {marigold@post.example: {coming: false}}}
  metadata:
    world: wedding
    kind: single
    solution:
      - [{rsvp: {email: marigold@post.example, coming: false}}]

- id: fr-single
  group: fr
  input: "Josiane Vasseur est à quelle table ?"
  writes:
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  text: "14"
  metadata:
    world: wedding
    kind: single
    answer: "14"
    solution:
      - [{invitees: {name: Josiane Vasseur}}]

- id: de-nothing
  group: de
  input: "Birte Nowak weiß noch nicht, ob sie kommen kann. Sie sagt nächste Woche Bescheid, bis dahin bitte nichts eintragen."
  writes:
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
    - {name: invitees}
  metadata:
    world: wedding
    kind: nothing
    solution:
      - []

- id: de-lookup2
  group: de
  input: "Bei Frauke Lindner tropft der Wasserhahn. Schick ihr bitte einen Klempner, es eilt nicht."
  writes:
    - {name: send_tradesperson, arguments: {flat: 2A, trade: plumber, urgent: false}}
  state: {callouts: [{flat: 2A, trade: plumber, urgent: false}]}
  metadata:
    world: lettings
    kind: lookup
    solution:
      - [{tenants_named: {name: Frauke Lindner}}, {send_tradesperson: {flat: 2A, trade: plumber, urgent: false}}]

- id: de-chain
  group: de
  input: "Wie viel Kaution hat Holger Nowak hinterlegt?"
  writes: []
  text: "990"
  metadata:
    world: lettings
    kind: chain
    answer: "990"
    solution:
      - [{tenants_named: {name: Holger Nowak}}, {lease_terms: {tenant_id: tn_d653}}]

- id: pt-chain
  group: pt
  input: "Quanto a Jussara Peixoto paga de aluguel?"
  writes: []
  text: "640"
  metadata:
    world: lettings
    kind: chain
    answer: "640"
    solution:
      - [{tenants_named: {name: Jussara Peixoto}}, {lease_terms: {tenant_id: tn_4c81}}]

- id: en-default
  group: en
  input: "Flat 3B has no power at all. Get an electrician round there today."
  writes:
    - {name: send_tradesperson, arguments: {flat: 3B, trade: electrician, urgent: true}}
  state: {callouts: [{flat: 3B, trade: electrician, urgent: true}]}
  metadata:
    world: lettings
    kind: default
    solution:
      - [{send_tradesperson: {flat: 3B, trade: electrician, urgent: true}}]

- id: it-default
  group: it
  input: "La porta dell'appartamento 1B non si chiude più. Manda un fabbro, deve venire oggi stesso."
  writes:
    - {name: send_tradesperson, arguments: {flat: 1B, trade: locksmith, urgent: true}}
  state: {callouts: [{flat: 1B, trade: locksmith, urgent: true}]}
  metadata:
    world: lettings
    kind: default
    solution:
      - [{send_tradesperson: {flat: 1B, trade: locksmith, urgent: true}}]

- id: es-paging
  group: es
  input: "¿Qué marca el contador de agua del piso 4A?"
  writes: []
  text: "676"
  metadata:
    world: lettings
    kind: paging
    answer: "676"
    solution:
      - [{water_meters: {skip: 0}}, {water_meters: {skip: 3}}, {water_meters: {skip: 6}}]

- id: es-turns
  group: es
  turns:
    - "¿Cuánto paga de alquiler Tomás Urrutia?"
    - "Súbeselo 25 euros."
  writes:
    - {name: change_rent, arguments: {tenant_id: tn_97be, monthly_rent: 750}}
  state: {tenants: {tn_97be: {monthly_rent: 750}}}
  metadata:
    world: lettings
    kind: turns
    solution:
      - [{tenants_named: {name: Tomás Urrutia}}, {lease_terms: {tenant_id: tn_97be}}]
      - [{change_rent: {tenant_id: tn_97be, monthly_rent: 750}}]

- id: it-nothing
  group: it
  input: "Il lavandino del 2B l'ha sistemato l'inquilino da solo, quindi l'idraulico non serve più chiamarlo."
  writes: []
  metadata:
    world: lettings
    kind: nothing
    solution:
      - []

- id: en-files
  group: en
  input: "Raise the player limit in my game server's settings to 16."
  files:
    server.properties: "motd=Welcome to our server\ndifficulty=normal\nmax-players=10\nview-distance=10\n"
    whitelist.txt: "creeper_kid\nmoss_boss\n"
  final_files:
    server.properties: "motd=Welcome to our server\ndifficulty=normal\nmax-players=16\nview-distance=10\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "Crea un archivo buzon.txt que solo diga: No dejar publicidad"
  files:
    vecinos.txt: "Bajo: Salgado\nPrimero: Pardo\n"
  final_files:
    buzon.txt: "No dejar publicidad\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Schreib Pastinaken als neue Zeile ans Ende von gemuesekiste.txt."
  files:
    gemuesekiste.txt: "Feldsalat\nRhabarber\nKohlrabi\n"
    abholung.txt: "Donnerstags ab 16 Uhr\n"
  final_files:
    gemuesekiste.txt: "Feldsalat\nRhabarber\nKohlrabi\nPastinaken\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "J'ai noté ça dans mes fichiers sur le déménagement : dans quel carton est la cafetière ?"
  files:
    demenagement/cartons.txt: "Carton 11 : livres, albums photo\nCarton 24 : cafetière, grille-pain\nCarton 37 : draps, serviettes\n"
    demenagement/camion.txt: "Retrait samedi à 8 h\n"
  final_files: {}
  text: "24"
  metadata:
    world: files
    kind: files
    answer: "24"

- id: pt-files
  group: pt
  input: "No coral.toml, muda a mensalidade para 45."
  files:
    coral.toml: "[coral]\nensaio = \"quarta\"\nsala = 12\nmensalidade = 40\n"
    repertorio.txt: "Asa Branca\nCarinhoso\n"
  final_files:
    coral.toml: "[coral]\nensaio = \"quarta\"\nsala = 12\nmensalidade = 45\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "Aggiungi Siviglia in fondo al mio elenco delle città da visitare."
  files:
    citta_da_visitare.txt: "Lisbona\nCracovia\nEdimburgo\n"
    regali.txt: "sciarpa\npuzzle\n"
  final_files:
    citta_da_visitare.txt: "Lisbona\nCracovia\nEdimburgo\nSiviglia\n"
  metadata:
    world: files
    kind: files
