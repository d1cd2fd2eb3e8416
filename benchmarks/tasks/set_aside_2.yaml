# A second held-out set of model-labelled tasks, on set_aside_2_worlds.py. Never tune on it.
# One world declares no effects, so its look-ups count as writes, and each task allows several.
# A number is checked by a pattern, so that a unit or a decimal comma may follow it.

- id: de-single
  group: de
  input: "ALT-3728 ist fertig genäht, bitte als erledigt markieren."
  writes:
    - {name: finish_alteration, arguments: {alteration_id: ALT-3728}}
  state: {alterations: {ALT-3728: {status: finished}}}
  metadata:
    world: tailor
    kind: single
    solution:
      - [{finish_alteration: {alteration_id: ALT-3728}}]

- id: es-default
  group: es
  input: "Me han dejado 20 euros de señal en efectivo para el arreglo ALT-2841, anótalo."
  writes:
    - {name: take_alteration_deposit, arguments: {alteration_id: ALT-2841, amount: 20, method: cash}}
  state: {deposits: [{alteration_id: ALT-2841, amount: 20, method: cash}]}
  metadata:
    world: tailor
    kind: default
    solution:
      - [{take_alteration_deposit: {alteration_id: ALT-2841, amount: 20, method: cash}}]

- id: fr-nothing
  group: fr
  input: "La doublure du manteau de Denis Caron, quelle galère… Bon, je m'y remets après le déjeuner."
  writes: []
  metadata:
    world: tailor
    kind: nothing
    solution:
      - []

- id: it-lookup1
  group: it
  input: "I pantaloni di Fabrizio Longo sono finiti, puoi segnarlo? Il cappotto non ancora."
  writes:
    - {name: finish_alteration, arguments: {alteration_id: ALT-6017}}
  state: {alterations: {ALT-6017: {status: finished}, ALT-9453: {status: sewing}}}
  metadata:
    world: tailor
    kind: lookup
    solution:
      - [{search_alterations: {customer: Fabrizio Longo}}, {finish_alteration: {alteration_id: ALT-6017}}]

- id: pt-lookup2
  group: pt
  input: "A Priscila Matos vai viajar e precisa da saia na quarta. Adianta o prazo pra esse dia, por favor."
  writes:
    - {name: set_alteration_due, arguments: {alteration_id: ALT-3728, day: wednesday}}
  state: {alterations: {ALT-3728: {due: wednesday}}}
  metadata:
    world: tailor
    kind: lookup
    solution:
      - [{search_alterations: {customer: Priscila Matos}}, {set_alteration_due: {alteration_id: ALT-3728, day: wednesday}}]

- id: en-chain
  group: en
  input: "Fiona Cartwright's on the phone, how much does her dress come to?"
  writes: []
  pattern: '(?<![\w.,])64([.,]00?)?(?![.,]?\d)'
  metadata:
    world: tailor
    kind: chain
    answer: "64"
    solution:
      - [{search_alterations: {customer: Fiona Cartwright}}, {get_alteration_price: {alteration_id: ALT-2841}}]

- id: pt-paging
  group: pt
  input: "Ainda tem quantos metros de veludo?"
  writes: []
  pattern: '(?<![\w.,])17([.,]00?)?(?![.,]?\d)'
  metadata:
    world: tailor
    kind: paging
    answer: "17"
    solution:
      - [{list_fabrics: {page: 1}}, {list_fabrics: {page: 2}}, {list_fabrics: {page: 3}}]

- id: de-turns
  group: de
  turns:
    - "Bis wann haben wir Cem Özkan sein Hemd versprochen?"
    - "Das schaff ich nicht. Mach Donnerstag draus, er weiß Bescheid."
  writes:
    - {name: set_alteration_due, arguments: {alteration_id: ALT-5196, day: thursday}}
  state: {alterations: {ALT-5196: {due: thursday}}}
  metadata:
    world: tailor
    kind: turns
    solution:
      - [{search_alterations: {customer: Cem Özkan}}]
      - [{set_alteration_due: {alteration_id: ALT-5196, day: thursday}}]

- id: fr-other
  group: fr
  input: "Solène Marchal vient de me laisser un acompte par carte pour sa robe, tu l'enregistres ?"
  writes: []
  metadata:
    world: tailor
    kind: other
    solution:
      - [{search_alterations: {customer: Solène Marchal}}]

- id: es-single
  group: es
  input: "Anula la traducción 7429, el cliente se ha echado atrás."
  writes:
    - {name: withdraw_translation, arguments: {translation_id: 7429}}
  state: {texts: {7429: {status: cancelled}}}
  metadata:
    world: translations
    kind: single
    solution:
      - [{withdraw_translation: {translation_id: 7429}}]

- id: fr-default
  group: fr
  input: "Envoie la traduction 7356 au client, il la veut au format Word."
  writes:
    - {name: deliver_translation, arguments: {translation_id: 7356, file_format: docx}}
  state: {deliveries: [{translation_id: 7356, file_format: docx}]}
  metadata:
    world: translations
    kind: default
    solution:
      - [{deliver_translation: {translation_id: 7356, file_format: docx}}]

- id: it-nothing
  group: it
  input: "Aspetta a mandare la 7140 al cliente, prima la voglio rileggere io con calma."
  writes: []
  metadata:
    world: translations
    kind: nothing
    solution:
      - []

- id: pt-lookup1
  group: pt
  input: "Passa a tradução 7283 pra quem faz japonês."
  writes:
    - {name: assign_translator, arguments: {translation_id: 7283, translator_id: 318}}
  state: {texts: {7283: {translator_id: 318}}}
  metadata:
    world: translations
    kind: lookup
    solution:
      - [{list_translators: {}}, {assign_translator: {translation_id: 7283, translator_id: 318}}]

- id: en-lookup2
  group: en
  input: "can you give the restaurant menu to Bridget Shaw to translate"
  writes:
    - {name: assign_translator, arguments: {translation_id: 7429, translator_id: 165}}
  state: {texts: {7429: {translator_id: 165}}}
  metadata:
    world: translations
    kind: lookup
    solution:
      - [{list_translations: {}}, {list_translators: {}}, {assign_translator: {translation_id: 7429, translator_id: 165}}]

- id: de-chain
  group: de
  input: "Wie viel Cent pro Wort nimmt die Person, die gerade den Kaufvertrag übersetzt?"
  writes: []
  pattern: '(?<![\w.,])16([.,]00?)?(?![.,]?\d)'
  metadata:
    world: translations
    kind: chain
    answer: "16"
    solution:
      - [{list_translations: {}}, {list_translators: {}}]

- id: en-paging
  group: en
  input: "What's the word count on the annual report?"
  writes: []
  pattern: '(?<![\w.,])865([.,]00?)?(?![.,]?\d)'
  metadata:
    world: translations
    kind: paging
    answer: "865"
    solution:
      - [{list_translations: {offset: 0}}, {list_translations: {offset: 4}}]

- id: es-turns
  group: es
  turns:
    - "¿A quién tenemos para polaco?"
    - "Vale, pues asígnale el manual de uso."
  writes:
    - {name: assign_translator, arguments: {translation_id: 7283, translator_id: 742}}
  state: {texts: {7283: {translator_id: 742}}}
  metadata:
    world: translations
    kind: turns
    solution:
      - [{list_translators: {}}]
      - [{list_translations: {}}, {assign_translator: {translation_id: 7283, translator_id: 742}}]

- id: it-other
  group: it
  input: "Affida la traduzione 7429 a Gatti."
  writes: []
  metadata:
    world: translations
    kind: other
    solution:
      - [{list_translators: {}}]

- id: fr-single
  group: fr
  input: "Arrête la remontée L5 s'il te plaît, ça souffle trop."
  writes:
    - {name: switch_lift, arguments: {lift_id: L5, running: false}}
  state: {lifts: {L5: {running: false}}}
  metadata:
    world: skiing
    kind: single
    solution:
      - [{switch_lift: {lift_id: L5, running: false}}]

- id: it-default
  group: it
  input: "Stanotte fai battere la pista P-48, con due passaggi del gatto."
  writes:
    - {name: order_grooming, arguments: {piste_id: P-48, passes: 2}}
  state: {groomed: [{piste_id: P-48, passes: 2}]}
  metadata:
    world: skiing
    kind: default
    solution:
      - [{order_grooming: {piste_id: P-48, passes: 2}}]

- id: pt-nothing
  group: pt
  input: "Que dia lindo hoje! Nem parece que semana passada tivemos que parar o Condor por causa do vento."
  writes: []
  metadata:
    world: skiing
    kind: nothing
    solution:
      - []

- id: en-lookup1
  group: en
  input: "Ski school's just turned up, get the Bambi lift going please."
  writes:
    - {name: switch_lift, arguments: {lift_id: L7, running: true}}
  state: {lifts: {L7: {running: true}}}
  metadata:
    world: skiing
    kind: lookup
    solution:
      - [{lift_board: {}}, {switch_lift: {lift_id: L7, running: true}}]

- id: de-lookup2
  group: de
  input: "Die Piste Diabolo ist total zerfahren. Lass sie heute Nacht einmal präparieren."
  writes:
    - {name: order_grooming, arguments: {piste_id: P-27, passes: 1}}
  state: {groomed: [{piste_id: P-27, passes: 1}]}
  metadata:
    world: skiing
    kind: lookup
    solution:
      - [{piste_report: {}}, {order_grooming: {piste_id: P-27, passes: 1}}]

- id: es-chain
  group: es
  input: "¿Cuánto viento hace ahora arriba del telesilla Edelweiss?"
  writes: []
  pattern: '(?<![\w.,])44([.,]00?)?(?![.,]?\d)'
  metadata:
    world: skiing
    kind: chain
    answer: "44"
    solution:
      - [{lift_board: {}}, {wind_at_lift: {lift_id: L9}}]

- id: de-paging
  group: de
  input: "Wie viele Zentimeter Schnee liegen auf der Arnica?"
  writes: []
  pattern: '(?<![\w.,])75([.,]00?)?(?![.,]?\d)'
  metadata:
    world: skiing
    kind: paging
    answer: "75"
    solution:
      - [{piste_report: {}}, {piste_report: {cursor: n_b83e}}]

- id: fr-turns
  group: fr
  turns:
    - "Il y a combien de vent en haut de la télécabine Panorama ?"
    - "D'accord. Arrête-la quand même, on doit vérifier une cabine."
    - "Merci, je te fais signe quand on a fini."
  writes:
    - {name: switch_lift, arguments: {lift_id: L2, running: false}}
  state: {lifts: {L2: {running: false}}}
  metadata:
    world: skiing
    kind: turns
    solution:
      - [{lift_board: {}}, {wind_at_lift: {lift_id: L2}}]
      - [{switch_lift: {lift_id: L2, running: false}}]
      - []

- id: pt-other
  group: pt
  input: "Pode parar o teleférico Everest, por favor?"
  writes: []
  metadata:
    world: skiing
    kind: other
    solution:
      - [{lift_board: {}}]

- id: it-single
  group: it
  input: "Sostituisci il bidone W62518 con uno da 120 litri."
  writes:
    - {name: waste_bin_resize, arguments: {bin_id: W62518, litres: 120}}
  state: {bins: {W62518: {litres: 120}}}
  metadata:
    world: refuse
    kind: single
    solution:
      - [{waste_bin_resize: {bin_id: W62518, litres: 120}}]

- id: pt-default
  group: pt
  input: "Agenda uma coleta extra da lixeira W73065 pra sexta. Sem cobrar a taxa, que o erro foi nosso."
  writes:
    - {name: waste_extra_pickup_create, arguments: {bin_id: W73065, day: friday, charge_fee: false}}
  state: {pickups: [{bin_id: W73065, day: friday, charge_fee: false}]}
  metadata:
    world: refuse
    kind: default
    solution:
      - [{waste_extra_pickup_create: {bin_id: W73065, day: friday, charge_fee: false}}]

- id: en-nothing
  group: en
  input: "Imran Siddiqui was thinking about a bigger paper bin but he's decided the one he has is fine."
  writes: []
  metadata:
    world: refuse
    kind: nothing
    solution:
      - []

- id: de-lookup1
  group: de
  input: "Matthias Kühn ist die Biotonne zu klein, er möchte eine mit 120 Litern. Kannst du das umstellen?"
  writes:
    - {name: waste_bin_resize, arguments: {bin_id: W51377, litres: 120}}
  state: {bins: {W51377: {litres: 120}}}
  metadata:
    world: refuse
    kind: lookup
    solution:
      - [{waste_household_search: {q: Matthias Kühn}}, {waste_bins_list: {household_id: hh_27f}}, {waste_bin_resize: {bin_id: W51377, litres: 120}}]

- id: es-lookup2
  group: es
  input: "Amparo Cifuentes pide una recogida extra de su cubo de papel el martes, pagando la tasa normal. Resérvasela."
  writes:
    - {name: waste_extra_pickup_create, arguments: {bin_id: W40236, day: tuesday, charge_fee: true}}
  state: {pickups: [{bin_id: W40236, day: tuesday, charge_fee: true}]}
  metadata:
    world: refuse
    kind: lookup
    solution:
      - [{waste_household_search: {q: Amparo Cifuentes}}, {waste_bins_list: {household_id: hh_83c}}, {waste_extra_pickup_create: {bin_id: W40236, day: tuesday, charge_fee: true}}]

- id: fr-chain
  group: fr
  input: "Le bac à papier de Maëlle Picard, il fait combien de litres ?"
  writes: []
  pattern: '(?<![\w.,])360([.,]00?)?(?![.,]?\d)'
  metadata:
    world: refuse
    kind: chain
    answer: "360"
    solution:
      - [{waste_household_search: {q: Maëlle Picard}}, {waste_bins_list: {household_id: hh_61a}}]

- id: es-paging
  group: es
  input: "¿Cuántas toneladas recogimos el lunes?"
  writes: []
  pattern: '(?<![\w.,])53([.,]00?)?(?![.,]?\d)'
  metadata:
    world: refuse
    kind: paging
    answer: "53"
    solution:
      - [{waste_tonnage_list: {page: 1}}, {waste_tonnage_list: {page: 2}}]

- id: it-turns
  group: it
  turns:
    - "Che bidoni ha Samuele Donati?"
    - "Quello della carta portalo a 240 litri."
    - "L'altro invece riducilo a 80."
  writes:
    - {name: waste_bin_resize, arguments: {bin_id: W73692, litres: 240}}
    - {name: waste_bin_resize, arguments: {bin_id: W73065, litres: 80}}
  state: {bins: {W73692: {litres: 240}, W73065: {litres: 80}}}
  metadata:
    world: refuse
    kind: turns
    solution:
      - [{waste_household_search: {q: Samuele Donati}}, {waste_bins_list: {household_id: hh_94d}}]
      - [{waste_bin_resize: {bin_id: W73692, litres: 240}}]
      - [{waste_bin_resize: {bin_id: W73065, litres: 80}}]

- id: en-other
  group: en
  input: "A resident called Webb rang and wants their general waste bin swapped for a 240 litre one. Can you sort it?"
  writes: []
  metadata:
    world: refuse
    kind: other
    solution:
      - [{waste_household_search: {q: Webb}}]

- id: pt-single
  group: pt
  input: "Quanto dinheiro tem no cofre da máquina vm-934?"
  writes: []
  pattern: '(?<![\w.,])152([.,]00?)?(?![.,]?\d)'
  metadata:
    world: vending
    kind: single
    answer: "152"
    solution:
      - [{getCashBox: {machineId: vm-934}}]

- id: en-default
  group: en
  input: "Send someone out to refill vm-571, it's urgent."
  writes:
    - {name: requestRefillVisit, arguments: {machineId: vm-571, urgency: URGENT}}
  state: {visits: [{machineId: vm-571, urgency: URGENT}]}
  metadata:
    world: vending
    kind: default
    solution:
      - [{requestRefillVisit: {machineId: vm-571, urgency: URGENT}}]

- id: de-nothing
  group: de
  input: "Danke, das war's für heute. Über die Preise am Automaten im Rathaus reden wir ein andermal."
  writes: []
  metadata:
    world: vending
    kind: nothing
    solution:
      - []

- id: es-lookup1
  group: es
  input: "Ya han arreglado la máquina de la piscina, vuelve a ponerla en servicio."
  writes:
    - {name: setMachineInService, arguments: {machineId: vm-934, inService: true}}
  state: {machines: {vm-934: {inService: true}}}
  metadata:
    world: vending
    kind: lookup
    solution:
      - [{listVendingMachines: {}}, {setMachineInService: {machineId: vm-934, inService: true}}]

- id: fr-lookup2
  group: fr
  input: "Passe le chocolat à 2,10 € dans le distributeur de la mairie."
  writes:
    - {name: patchSlotPrice, arguments: {slotId: 2246, price: 2.1}}
  state: {slots: {2246: {price: 2.1}, 1185: {price: 1.8}}}
  metadata:
    world: vending
    kind: lookup
    solution:
      - [{listVendingMachines: {}}, {listProductSlots: {machineId: vm-571}}, {patchSlotPrice: {slotId: 2246, price: 2.1}}]

- id: it-chain
  group: it
  input: "Quanti contanti ci sono nel distributore dell'ospedale?"
  writes: []
  pattern: '(?<![\w.,])326([.,]00?)?(?![.,]?\d)'
  metadata:
    world: vending
    kind: chain
    answer: "326"
    solution:
      - [{listVendingMachines: {}}, {getCashBox: {machineId: vm-208}}]

- id: fr-paging
  group: fr
  input: "Il reste combien de sachets de cacahuètes dans le vm-208 ?"
  writes: []
  pattern: '(?<![\w.,])27([.,]00?)?(?![.,]?\d)'
  metadata:
    world: vending
    kind: paging
    answer: "27"
    solution:
      - [{listProductSlots: {machineId: vm-208}}, {listProductSlots: {machineId: vm-208, skipToken: eyJzIjoz}}]

- id: pt-turns
  group: pt
  turns:
    - "Quanto tá a água na máquina do hospital?"
    - "Sobe pra 1,50."
    - "Faz o mesmo com a água da máquina da prefeitura."
  writes:
    - {name: patchSlotPrice, arguments: {slotId: 1104, price: 1.5}}
    - {name: patchSlotPrice, arguments: {slotId: 2219, price: 1.5}}
  state: {slots: {1104: {price: 1.5}, 2219: {price: 1.5}}}
  metadata:
    world: vending
    kind: turns
    solution:
      - [{listVendingMachines: {}}, {listProductSlots: {machineId: vm-208}}]
      - [{patchSlotPrice: {slotId: 1104, price: 1.5}}]
      - [{listProductSlots: {machineId: vm-571}}, {patchSlotPrice: {slotId: 2219, price: 1.5}}]

- id: de-other
  group: de
  input: "Nimm bitte den Automaten am Flughafen außer Betrieb, der schluckt nur noch Münzen."
  writes: []
  metadata:
    world: vending
    kind: other
    solution:
      - [{listVendingMachines: {}}]

- id: en-single
  group: en
  input: "Turn the heater in tank 8 up to 25 degrees."
  writes:
    - {name: tankheat, arguments: {tank: 8, celsius: 25}}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  state: {tanks: {8: {heater: 25}}}
  metadata:
    world: aquariums
    kind: single
    solution:
      - [{tankheat: {tank: 8, celsius: 25}}]

- id: de-default
  group: de
  input: "Hab in Becken 3 eben 60 Liter gewechselt, diesmal mit Osmosewasser. Schreib das bitte auf."
  writes:
    - {name: waterchange, arguments: {tank: 3, litres: 60, water: osmosis}}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  state: {changes: [{tank: 3, litres: 60, water: osmosis}]}
  metadata:
    world: aquariums
    kind: default
    solution:
      - [{waterchange: {tank: 3, litres: 60, water: osmosis}}]

- id: es-nothing
  group: es
  input: "¡Han nacido alevines en el acuario 6! No hay que hacer nada, es que tenía que contárselo a alguien."
  writes:
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  metadata:
    world: aquariums
    kind: nothing
    solution:
      - []

- id: fr-lookup1
  group: fr
  input: "Je viens de changer 30 litres dans l'aquarium de la cuisine, à l'eau du robinet. Note-le stp."
  writes:
    - {name: waterchange, arguments: {tank: 11, litres: 30, water: tap}}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  state: {changes: [{tank: 11, litres: 30, water: tap}]}
  metadata:
    world: aquariums
    kind: lookup
    solution:
      - [{fishtanks: {}}, {waterchange: {tank: 11, litres: 30, water: tap}}]

- id: it-lookup2
  group: it
  input: "Abbassa di un grado il riscaldatore della vasca Malawi."
  writes:
    - {name: tankheat, arguments: {tank: 6, celsius: 24}}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  state: {tanks: {6: {heater: 24}}}
  metadata:
    world: aquariums
    kind: lookup
    solution:
      - [{fishtanks: {}}, {tankheat: {tank: 6, celsius: 24}}]

- id: pt-chain
  group: pt
  input: "Quanto deu o nitrato no último teste do aquário da cozinha?"
  writes:
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  pattern: '(?<![\w.,])22([.,]00?)?(?![.,]?\d)'
  metadata:
    world: aquariums
    kind: chain
    answer: "22"
    solution:
      - [{fishtanks: {}}, {nitrate: {tank: 11}}]

- id: it-paging
  group: it
  input: "A quanto erano i nitrati nella vasca 3 a giugno?"
  writes:
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  pattern: '(?<![\w.,])28([.,]00?)?(?![.,]?\d)'
  metadata:
    world: aquariums
    kind: paging
    answer: "28"
    solution:
      - [{nitrate: {tank: 3, page: 1}}, {nitrate: {tank: 3, page: 2}}]

- id: en-turns
  group: en
  turns:
    - "Which tanks are in the living room?"
    - "I did a 90 litre change on the bigger one this morning, tap water. Log it for me?"
  writes:
    - {name: waterchange, arguments: {tank: 6, litres: 90, water: tap}}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  state: {changes: [{tank: 6, litres: 90, water: tap}]}
  metadata:
    world: aquariums
    kind: turns
    solution:
      - [{fishtanks: {}}]
      - [{waterchange: {tank: 6, litres: 90, water: tap}}]

- id: es-other
  group: es
  input: "Cambia la temperatura del calentador del acuario 11, porfa."
  writes:
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: fishtanks}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
    - {name: nitrate}
  metadata:
    world: aquariums
    kind: other
    solution:
      - []

- id: en-files
  group: en
  input: "In settings.ini, change the cache timeout to 120."
  files:
    settings.ini: "[server]\nhost = 0.0.0.0\nport = 8080\ntimeout = 30\n\n[cache]\ntimeout = 30\nsize = 256\n"
    README.md: "# Photo wall\n\nShows the latest uploads.\n"
  final_files:
    settings.ini: "[server]\nhost = 0.0.0.0\nport = 8080\ntimeout = 30\n\n[cache]\ntimeout = 120\nsize = 256\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Irgendwo in meinen Unterlagen steht die Nummer vom Stromzähler. Wie lautet die?"
  files:
    wohnung/strom.txt: "Anbieter: Stadtwerke\nZählernummer: 7KE4092\nAbschlag: 68 Euro\n"
    wohnung/gas.txt: "Anbieter: Stadtwerke\nZählernummer: 3GM8815\n"
    rezepte/suppe.txt: "Kürbis, Ingwer, Kokosmilch\n"
  final_files: {}
  text: "7KE4092"
  metadata:
    world: files
    kind: files
    answer: "7KE4092"

- id: es-files
  group: es
  input: "Quita el paraguas de la lista de la maleta, que no va a llover."
  files:
    viaje/maleta.txt: "pasaporte\ncargador\nparaguas\ngafas de sol\nbañador\n"
    viaje/vuelos.txt: "Ida: 4 de julio, 9:15\nVuelta: 11 de julio, 18:40\n"
  final_files:
    viaje/maleta.txt: "pasaporte\ncargador\ngafas de sol\nbañador\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "Ajoute Étienne à la fin de covoiturage.txt, sur sa propre ligne."
  files:
    covoiturage.txt: "Camille\nHugo\nNadia\n"
    trajet.txt: "Départ à 7 h 45 devant la poste\n"
  final_files:
    covoiturage.txt: "Camille\nHugo\nNadia\nÉtienne\n"
  metadata:
    world: files
    kind: files

- id: it-files
  group: it
  input: "Nel file dei turni metti Giada al posto di Carla il mercoledì."
  files:
    turni.csv: "giorno,persona\nlunedì,Carla\nmartedì,Enzo\nmercoledì,Carla\ngiovedì,Mirko\n"
    avvisi.txt: "Venerdì chiusi per inventario\n"
  final_files:
    turni.csv: "giorno,persona\nlunedì,Carla\nmartedì,Enzo\nmercoledì,Giada\ngiovedì,Mirko\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "Cria um arquivo recado.txt só com a frase: A chave está com o porteiro"
  files:
    contas.txt: "luz\nágua\ninternet\n"
  final_files:
    recado.txt: "A chave está com o porteiro\n"
  metadata:
    world: files
    kind: files
