# Model-labelled tasks for tuning, on tuning_8_worlds.py.
# The football tools declare no effects, so their look-ups count as writes. Each is allowed 24 times.

- id: en-lookup1
  group: en
  input: "Please move Morning Fog to gallery 9."
  writes:
    - {name: relocate_artwork, arguments: {artwork_id: AW-8035, gallery: 9}}
  state: {works: {AW-8035: {gallery: 9}}}
  metadata:
    world: museum
    kind: lookup
    solution:
      - [{search_artworks: {query: Morning Fog}}, {relocate_artwork: {artwork_id: AW-8035, gallery: 9}}]

- id: de-lookup2
  group: de
  input: "Das Bild von Miriam Lorenz wurde neu geschätzt. Setz den Versicherungswert bitte auf 6500 Euro."
  writes:
    - {name: set_insured_value, arguments: {artwork_id: AW-5941, amount: 6500, currency: EUR}}
  state: {works: {AW-5941: {insured_value: 6500, currency: EUR}}}
  metadata:
    world: museum
    kind: lookup
    solution:
      - [{search_artworks: {query: Miriam Lorenz}}, {set_insured_value: {artwork_id: AW-5941, amount: 6500, currency: EUR}}]

- id: es-single
  group: es
  input: "Traslada la obra AW-4172 a la sala 5."
  writes:
    - {name: relocate_artwork, arguments: {artwork_id: AW-4172, gallery: 5}}
  state: {works: {AW-4172: {gallery: 5}}}
  metadata:
    world: museum
    kind: single
    solution:
      - [{relocate_artwork: {artwork_id: AW-4172, gallery: 5}}]

- id: fr-default
  group: fr
  input: "Passe la valeur d'assurance de AW-7326 à 18000 francs suisses."
  writes:
    - {name: set_insured_value, arguments: {artwork_id: AW-7326, amount: 18000, currency: CHF}}
  state: {works: {AW-7326: {insured_value: 18000, currency: CHF}}}
  metadata:
    world: museum
    kind: default
    solution:
      - [{set_insured_value: {artwork_id: AW-7326, amount: 18000, currency: CHF}}]

- id: it-nothing
  group: it
  input: "Che bello «Il faro» nella sala 7, spostarlo lì il mese scorso è stata un'ottima idea."
  writes: []
  metadata:
    world: museum
    kind: nothing
    solution:
      - []

- id: pt-chain
  group: pt
  input: "Quem é o curador da sala onde está o quadro «O celeiro vermelho»?"
  writes: []
  text: "Novak"
  metadata:
    world: museum
    kind: chain
    answer: "Novak"
    solution:
      - [{search_artworks: {query: celeiro vermelho}}, {get_gallery: {number: 3}}]

- id: en-paging
  group: en
  input: "How many works do we have out on loan to Fondation Ormeau?"
  writes: []
  text: "26"
  metadata:
    world: museum
    kind: paging
    answer: "26"
    solution:
      - [{list_outgoing_loans: {page: 1}}, {list_outgoing_loans: {page: 2}}]

- id: de-turns
  group: de
  turns:
    - "In welchem Saal hängt „Zwei Schwestern“?"
    - "Bring es bitte in den Saal, in dem „Der Leuchtturm“ hängt."
  writes:
    - {name: relocate_artwork, arguments: {artwork_id: AW-2698, gallery: 7}}
  state: {works: {AW-2698: {gallery: 7}}}
  metadata:
    world: museum
    kind: turns
    solution:
      - [{search_artworks: {query: Zwei Schwestern}}]
      - [{search_artworks: {query: Leuchtturm}}, {relocate_artwork: {artwork_id: AW-2698, gallery: 7}}]

- id: es-other
  group: es
  input: "Hay que cambiar el valor asegurado de «Dos hermanas», que lo han vuelto a tasar."
  writes: []
  metadata:
    world: museum
    kind: other
    solution:
      - []

- id: de-lookup1
  group: de
  input: "Katrin Seidel kann am Freitag nicht. Sag ihre Fahrstunde an dem Tag bitte ab."
  writes:
    - {name: call_off_lesson, arguments: {lesson_id: 6473}}
  state: {called_off: [6473]}
  metadata:
    world: driving
    kind: lookup
    solution:
      - [{find_learner: {name: Katrin Seidel}}, {get_learner_lessons: {learner_id: 214}}, {call_off_lesson: {lesson_id: 6473}}]

- id: es-lookup2
  group: es
  input: "Andrés Quintana acaba de pagar 10 clases más, añádeselas a su cuenta."
  writes:
    - {name: add_lesson_credits, arguments: {learner_id: 587, count: 10}}
  state: {learners: {587: {credits: 16}}}
  metadata:
    world: driving
    kind: lookup
    solution:
      - [{find_learner: {name: Andrés Quintana}}, {add_lesson_credits: {learner_id: 587, count: 10}}]

- id: fr-single
  group: fr
  input: "Annule la leçon n° 6855, s'il te plaît."
  writes:
    - {name: call_off_lesson, arguments: {lesson_id: 6855}}
  state: {called_off: [6855]}
  metadata:
    world: driving
    kind: single
    solution:
      - [{call_off_lesson: {lesson_id: 6855}}]

- id: it-default
  group: it
  input: "Fissa una guida per l'allievo 902 sabato alle 10, con il cambio automatico."
  writes:
    - {name: schedule_lesson, arguments: {learner_id: 902, day: saturday, hour: 10, gearbox: automatic}}
  state: {scheduled: [{learner_id: 902, day: saturday, hour: 10, gearbox: automatic}]}
  metadata:
    world: driving
    kind: default
    solution:
      - [{schedule_lesson: {learner_id: 902, day: saturday, hour: 10, gearbox: automatic}}]

- id: pt-nothing
  group: pt
  input: "Não cancele a aula de quarta do Rafael Antunes, ele confirmou que vem."
  writes: []
  metadata:
    world: driving
    kind: nothing
    solution:
      - []

- id: en-chain
  group: en
  input: "Which instructor is taking Owen Prescott for his next lesson?"
  writes: []
  text: "Dominik"
  metadata:
    world: driving
    kind: chain
    answer: "Dominik"
    solution:
      - [{find_learner: {name: Owen Prescott}}, {get_learner_lessons: {learner_id: 587}}]

- id: de-paging
  group: de
  input: "Wie viele Stunden ist unser Micra schon gefahren worden?"
  writes: []
  text: "634"
  metadata:
    world: driving
    kind: paging
    answer: "634"
    solution:
      - [{list_school_cars: {page: 1}}, {list_school_cars: {page: 2}}, {list_school_cars: {page: 3}}]

- id: es-turns
  group: es
  turns:
    - "Quiero ponerle otra clase a Inés Salas. Ahora te digo el día y la hora."
    - "El martes a las 17, con coche manual."
  writes:
    - {name: schedule_lesson, arguments: {learner_id: 745, day: tuesday, hour: 17, gearbox: manual}}
  state: {scheduled: [{learner_id: 745, day: tuesday, hour: 17, gearbox: manual}]}
  metadata:
    world: driving
    kind: turns
    solution:
      - []
      - [{find_learner: {name: Inés Salas}}, {schedule_lesson: {learner_id: 745, day: tuesday, hour: 17, gearbox: manual}}]

- id: fr-other
  group: fr
  input: "Annule la leçon de jeudi de l'élève Vasseur."
  writes: []
  metadata:
    world: driving
    kind: other
    solution:
      - [{find_learner: {name: Vasseur}}, {get_learner_lessons: {learner_id: 902}}, {get_learner_lessons: {learner_id: 745}}]

- id: es-lookup1
  group: es
  input: "Anoche nos bebimos dos botellas del Rioja de 2020, descuéntalas de la bodega."
  writes:
    - {name: uncork, arguments: {code: W38, bottles: 2}}
  state: {wines: {W38: {bottles: 4}}}
  metadata:
    world: cellar
    kind: lookup
    solution:
      - [{wine_codes: {text: Rioja}}, {uncork: {code: W38, bottles: 2}}]

- id: fr-lookup2
  group: fr
  input: "Je viens d'acheter six bouteilles de Chablis, le même que d'habitude. Tu peux les ajouter au stock ?"
  writes:
    - {name: lay_down, arguments: {code: W84, bottles: 6}}
  state: {wines: {W84: {bottles: 11}}}
  metadata:
    world: cellar
    kind: lookup
    solution:
      - [{wine_codes: {text: Chablis}}, {lay_down: {code: W84, bottles: 6}}]

- id: it-single
  group: it
  input: "Aggiungi 12 bottiglie al vino con codice W17."
  writes:
    - {name: lay_down, arguments: {code: W17, bottles: 12}}
  state: {wines: {W17: {bottles: 21}}}
  metadata:
    world: cellar
    kind: single
    solution:
      - [{lay_down: {code: W17, bottles: 12}}]

- id: pt-default
  group: pt
  input: "Dei meia dúzia de garrafas do W63 de presente ao meu irmão. Tira do estoque, por favor."
  writes:
    - {name: uncork, arguments: {code: W63, bottles: 6}}
  state: {wines: {W63: {bottles: 1}}}
  metadata:
    world: cellar
    kind: default
    solution:
      - [{uncork: {code: W63, bottles: 6}}]

- id: en-nothing
  group: en
  input: "Thanks for logging that Barolo last week, the count's spot on now."
  writes: []
  metadata:
    world: cellar
    kind: nothing
    solution:
      - []

- id: de-chain
  group: de
  input: "In welchem Regal liegt der Riesling?"
  writes: []
  text: "H8"
  metadata:
    world: cellar
    kind: chain
    answer: "H8"
    solution:
      - [{wine_codes: {text: Riesling}}, {rack_info: {code: W29}}]

- id: es-paging
  group: es
  input: "¿Cuántos puntos le di al Amarone en la cata?"
  writes: []
  text: "93"
  metadata:
    world: cellar
    kind: paging
    answer: "93"
    solution:
      - [{tasting_scores: {start: 0}}, {tasting_scores: {start: 4}}]

- id: fr-turns
  group: fr
  turns:
    - "Il me reste combien de bouteilles de Barolo ?"
    - "J'en sors trois pour ce soir, note-le."
  writes:
    - {name: uncork, arguments: {code: W17, bottles: 3}}
  state: {wines: {W17: {bottles: 6}}}
  metadata:
    world: cellar
    kind: turns
    solution:
      - [{wine_codes: {text: Barolo}}, {rack_info: {code: W17}}]
      - [{uncork: {code: W17, bottles: 3}}]

- id: it-other
  group: it
  input: "Abbiamo aperto una bottiglia di Brunello, toglila dalla cantina."
  writes: []
  metadata:
    world: cellar
    kind: other
    solution:
      - [{wine_codes: {text: Brunello}}]

- id: fr-lookup1
  group: fr
  input: "Élise Carpentier a changé de voiture. Mets sa nouvelle plaque sur son abonnement de parking : FX391QD."
  writes:
    - {name: changePlate, arguments: {permitNo: P-51960, plate: FX391QD}}
  state: {permits: {P-51960: {plate: FX391QD}}}
  metadata:
    world: parking
    kind: lookup
    solution:
      - [{searchPermitHolders: {name: Élise Carpentier}}, {changePlate: {permitNo: P-51960, plate: FX391QD}}]

- id: it-lookup2
  group: it
  input: "Rinnova per un anno il permesso di Paola Rinaldi."
  writes:
    - {name: renewPermit, arguments: {permitNo: P-64709, months: 12}}
  state: {permits: {P-64709: {monthsLeft: 13}}}
  metadata:
    world: parking
    kind: lookup
    solution:
      - [{searchPermitHolders: {name: Paola Rinaldi}}, {renewPermit: {permitNo: P-64709, months: 12}}]

- id: pt-single
  group: pt
  input: "Pode anular a multa F-372, foi aplicada por engano."
  writes:
    - {name: waiveFine, arguments: {fineNo: F-372}}
  state: {waived: [F-372]}
  metadata:
    world: parking
    kind: single
    solution:
      - [{waiveFine: {fineNo: F-372}}]

- id: en-default
  group: en
  input: "Extend permit P-88152 by half a year."
  writes:
    - {name: renewPermit, arguments: {permitNo: P-88152, months: 6}}
  state: {permits: {P-88152: {monthsLeft: 7}}}
  metadata:
    world: parking
    kind: default
    solution:
      - [{renewPermit: {permitNo: P-88152, months: 6}}]

- id: de-nothing
  group: de
  input: "Nur zur Info: Tobias Wendt überlegt noch, ob er seinen Parkausweis verlängert. Er meldet sich nächste Woche."
  writes: []
  metadata:
    world: parking
    kind: nothing
    solution:
      - []

- id: es-chain
  group: es
  input: "¿Qué número de plaza tiene Celia Pardo?"
  writes: []
  text: "118"
  metadata:
    world: parking
    kind: chain
    answer: "118"
    solution:
      - [{searchPermitHolders: {name: Celia Pardo}}, {getPermit: {permitNo: P-30417}}]

- id: fr-paging
  group: fr
  input: "Annule l'amende de la voiture immatriculée JP569SF, c'était un livreur."
  writes:
    - {name: waiveFine, arguments: {fineNo: F-263}}
  state: {waived: [F-263]}
  metadata:
    world: parking
    kind: paging
    solution:
      - [{listParkingFines: {}}, {listParkingFines: {pageToken: c9Qa}}, {waiveFine: {fineNo: F-263}}]

- id: it-turns
  group: it
  turns:
    - "Prolunga di 3 mesi il permesso di Davide Moretti."
    - "Fai lo stesso per Chiara Bellini."
  writes:
    - {name: renewPermit, arguments: {permitNo: P-88152, months: 3}}
    - {name: renewPermit, arguments: {permitNo: P-30417, months: 3}}
  state: {permits: {P-88152: {monthsLeft: 4}, P-30417: {monthsLeft: 4}}}
  metadata:
    world: parking
    kind: turns
    solution:
      - [{searchPermitHolders: {name: Davide Moretti}}, {renewPermit: {permitNo: P-88152, months: 3}}]
      - [{searchPermitHolders: {name: Chiara Bellini}}, {renewPermit: {permitNo: P-30417, months: 3}}]

- id: pt-other
  group: pt
  input: "A Joana Peixoto trocou de carro, atualiza a placa na autorização dela."
  writes: []
  metadata:
    world: parking
    kind: other
    solution:
      - []

- id: it-lookup1
  group: it
  input: "Richiedi l'analisi del piombo sul campione di Serena Fabbri, senza fretta."
  writes:
    - {name: request_assay, arguments: {sample_id: S-3519, assay: lead, priority: routine}}
  state: {requested: [{sample_id: S-3519, assay: lead, priority: routine}]}
  metadata:
    world: laboratory
    kind: lookup
    solution:
      - [{search_samples: {client: Serena Fabbri}}, {request_assay: {sample_id: S-3519, assay: lead, priority: routine}}]

- id: pt-lookup2
  group: pt
  input: "O frasco da amostra do Tiago Barros quebrou. Marca como descartada, por favor."
  writes:
    - {name: discard_sample, arguments: {sample_id: S-9164}}
  state: {discarded: [S-9164]}
  metadata:
    world: laboratory
    kind: lookup
    solution:
      - [{search_samples: {client: Tiago Barros}}, {discard_sample: {sample_id: S-9164}}]

- id: en-single
  group: en
  input: "Put in a routine hardness test for sample S-7786."
  writes:
    - {name: request_assay, arguments: {sample_id: S-7786, assay: hardness, priority: routine}}
  state: {requested: [{sample_id: S-7786, assay: hardness, priority: routine}]}
  metadata:
    world: laboratory
    kind: single
    solution:
      - [{request_assay: {sample_id: S-7786, assay: hardness, priority: routine}}]

- id: de-default
  group: de
  input: "Lass die Probe S-2041 auf Bakterien testen, wir brauchen das Ergebnis noch heute."
  writes:
    - {name: request_assay, arguments: {sample_id: S-2041, assay: bacteria, priority: urgent}}
  state: {requested: [{sample_id: S-2041, assay: bacteria, priority: urgent}]}
  metadata:
    world: laboratory
    kind: default
    solution:
      - [{request_assay: {sample_id: S-2041, assay: bacteria, priority: urgent}}]

- id: es-nothing
  group: es
  input: "Ni se te ocurra desechar la muestra S-4830, que todavía la necesitamos."
  writes: []
  metadata:
    world: laboratory
    kind: nothing
    solution:
      - []

- id: fr-chain
  group: fr
  input: "Quel est le taux de nitrates dans l'échantillon de Thibault Renard ?"
  writes: []
  text: "47"
  metadata:
    world: laboratory
    kind: chain
    answer: "47"
    solution:
      - [{search_samples: {client: Thibault Renard}}, {get_assay_results: {sample_id: S-7786}}]

- id: it-paging
  group: it
  input: "Quante scatole di Plumbex abbiamo in magazzino?"
  writes: []
  text: "37"
  metadata:
    world: laboratory
    kind: paging
    answer: "37"
    solution:
      - [{list_test_kits: {offset: 0}}, {list_test_kits: {offset: 4}}]

- id: pt-turns
  group: pt
  turns:
    - "Quanto deu o nitrato na amostra da Marina Queiroz?"
    - "Então pede também o teste de pesticidas para ela, no prazo normal."
    - "Ótimo, obrigado!"
  writes:
    - {name: request_assay, arguments: {sample_id: S-3519, assay: pesticides, priority: routine}}
  state: {requested: [{sample_id: S-3519, assay: pesticides, priority: routine}]}
  metadata:
    world: laboratory
    kind: turns
    solution:
      - [{search_samples: {client: Marina Queiroz}}, {get_assay_results: {sample_id: S-3519}}]
      - [{request_assay: {sample_id: S-3519, assay: pesticides, priority: routine}}]
      - []

- id: en-other
  group: en
  input: "We're finished with Martin Prescott's sample, you can discard it."
  writes: []
  metadata:
    world: laboratory
    kind: other
    solution:
      - [{search_samples: {client: Martin Prescott}}]

- id: pt-lookup1
  group: pt
  input: "A Helena Barros vai passar a usar a camisa 14, pode atualizar?"
  writes: [
    {name: give_shirt, arguments: {player_id: p73, number: 14}},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  state: {players: {p73: {shirt: 14}}}
  metadata:
    world: football
    kind: lookup
    solution:
      - [{squad: {name: Helena Barros}}, {give_shirt: {player_id: p73, number: 14}}]

- id: en-lookup2
  group: en
  input: "Nadia Farrow's ankle has healed, mark her as fit to play again."
  writes: [
    {name: set_fitness, arguments: {player_id: p27, fit: true}},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  state: {players: {p27: {fit: true}}}
  metadata:
    world: football
    kind: lookup
    solution:
      - [{squad: {name: Nadia Farrow}}, {set_fitness: {player_id: p27, fit: true}}]

- id: de-single
  group: de
  input: "Gib dem Spieler p59 die Rückennummer 8."
  writes: [
    {name: give_shirt, arguments: {player_id: p59, number: 8}},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  state: {players: {p59: {shirt: 8}}}
  metadata:
    world: football
    kind: single
    solution:
      - [{give_shirt: {player_id: p59, number: 8}}]

- id: es-default
  group: es
  input: "El jugador p86 se ha lesionado y no puede jugar, anótalo."
  writes: [
    {name: set_fitness, arguments: {player_id: p86, fit: false}},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  state: {players: {p86: {fit: false}}}
  metadata:
    world: football
    kind: default
    solution:
      - [{set_fitness: {player_id: p86, fit: false}}]

- id: fr-nothing
  group: fr
  input: "Margaux Delorme a super bien joué samedi, on aurait dit un vrai numéro 10 !"
  writes: [
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  metadata:
    world: football
    kind: nothing
    solution:
      - []

- id: it-chain
  group: it
  input: "Chi allena la squadra in cui gioca Davide Moretti?"
  writes: [
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  text: "Kowalski"
  metadata:
    world: football
    kind: chain
    answer: "Kowalski"
    solution:
      - [{squad: {name: Davide Moretti}}, {coach_of: {team: U17}}]

- id: pt-paging
  group: pt
  input: "Quantas pessoas vieram ver o jogo em casa contra o Dynamo Karst?"
  writes: [
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  text: "173"
  metadata:
    world: football
    kind: paging
    answer: "173"
    solution:
      - [{home_games: {page: 1}}, {home_games: {page: 2}}]

- id: en-turns
  group: en
  turns:
    - "Give Liam Ashby the number 17 shirt."
    - "Sorry, I misread the form. It should be 19."
  writes: [
    {name: give_shirt, arguments: {player_id: p59, number: 17}},
    {name: give_shirt, arguments: {player_id: p59, number: 19}},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  state: {players: {p59: {shirt: 19}}}
  metadata:
    world: football
    kind: turns
    solution:
      - [{squad: {name: Liam Ashby}}, {give_shirt: {player_id: p59, number: 17}}]
      - [{give_shirt: {player_id: p59, number: 19}}]

- id: de-other
  group: de
  input: "Tobias Wendt bekommt eine neue Rückennummer, trag die bitte ein."
  writes: [
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: squad}, {name: squad}, {name: squad}, {name: squad},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: coach_of}, {name: coach_of}, {name: coach_of}, {name: coach_of},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
    {name: home_games}, {name: home_games}, {name: home_games}, {name: home_games},
  ]
  metadata:
    world: football
    kind: other
    solution:
      - []

- id: en-files
  group: en
  input: "In my reading list, change the status of Middlemarch to finished."
  files:
    reading_list.csv: "title,status\nDune,finished\nMiddlemarch,reading\nBeloved,reading\nEmma,unread\n"
    films.csv: "title,status\nVertigo,unseen\n"
  final_files:
    reading_list.csv: "title,status\nDune,finished\nMiddlemarch,finished\nBeloved,reading\nEmma,unread\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Im Putzplan übernimmt Jana ab jetzt das Bad von Timo. Änderst du das in der Datei?"
  files:
    wg/putzplan.txt: "Küche: Timo\nBad: Timo\nFlur: Jana\nMüll: Oskar\n"
    wg/regeln.txt: "Nachtruhe ab 22 Uhr\n"
  final_files:
    wg/putzplan.txt: "Küche: Timo\nBad: Jana\nFlur: Jana\nMüll: Oskar\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "Borra de socios.txt la línea de Ramiro, que se ha dado de baja."
  files:
    socios.txt: "Adela Mora\nRamiro Gil\nBeatriz Luque\nSimón Vera\n"
    cuotas.txt: "Cuota anual: 45\n"
  final_files:
    socios.txt: "Adela Mora\nBeatriz Luque\nSimón Vera\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "Dans ma recette de crêpes, mets 4 œufs au lieu de 3."
  files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 3 œufs\n- 50 cl de lait\n- 3 cuillères de sucre\n"
    recettes/quiche.md: "# Quiche\n\n- 3 œufs\n- 200 g de lardons\n"
  final_files:
    recettes/crepes.md: "# Crêpes\n\n- 250 g de farine\n- 4 œufs\n- 50 cl de lait\n- 3 cuillères de sucre\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "Aggiungi una riga con scritto Matera in fondo a mete.txt."
  files:
    mete.txt: "Trieste\nLecce\nAosta\n"
    budget.txt: "Treni: 180\nAlberghi: 420\n"
  final_files:
    mete.txt: "Trieste\nLecce\nAosta\nMatera\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "No arquivo de configuração do jogo, muda o volume da música para 35."
  files:
    jogo.toml: "[audio]\nvolume_musica = 80\nvolume_efeitos = 80\n\n[video]\ntela_cheia = true\n"
    recordes.txt: "Lia 9200\nBeto 8100\n"
  final_files:
    jogo.toml: "[audio]\nvolume_musica = 35\nvolume_efeitos = 80\n\n[video]\ntela_cheia = true\n"
  metadata:
    world: files
    kind: files
