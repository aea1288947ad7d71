# The demo study. Its recordings are simulated from the models that Liu et al. 2017 fitted.
# README.md, beside this file, describes every key and column.
title: danioflow demo
simulated: true
seed: 1

recordings: config/recordings.tsv
animals: config/animals.tsv
events: config/events.tsv
plate_map_column: strain

response:
  # Three strains share each of four filmed plates, so the larva is the unit.
  strains:
    compare: strain
    reference: AB
    where: {experiment: strains, stimulus: light_on}
  # The same larvae see both stimuli.
  light:
    compare: stimulus
    reference: light_off
    where: {experiment: strains, strain: AB}
  # Three plates, each exported as activity on three days, so the plate is the unit.
  ages:
    compare: dpf
    where: {experiment: ages, stimulus: light_on}

repertoire:
  # Two plates of tracks with four planted kinds of swimming. TL trades scoots for bursts.
  larvae:
    compare: strain
    reference: AB
    where: {experiment: swimming}
    names: {1: slow scoot, 2: move and stop, 3: routine turn, 4: burst swim}

states:
  # Sticklebacks simulated from Bode and Seitz 2018. A tank holds one treatment, so it is the unit.
  shoals:
    compare: treatment
    where: {experiment: shoals}

dose:
  # One plate with eight doses of a sedative, whose EC50 in the dark is 2 µM.
  sedative:
    compare: dose
    where: {experiment: sedative}
    endpoints: [distance_light, distance_dark, response_size]

endpoints:
  # Distance, bouts, freezing and the rest, with a fingerprint and the next experiment's size.
  strains:
    compare: strain
    reference: AB
    where: {experiment: strains}
    phases: [all, light, dark, light_on, light_off]
  shoals:
    compare: treatment
    where: {experiment: shoals}
    phases: all

influence:
  # A fish beside a moving replica or a live fish, as in Butail et al. 2014. pair1 is a video.
  replica:
    compare: condition
    reference: conspecific
    axis: y
    where: {experiment: partners}
  # B and C follow A, and D follows C.
  shoal:
    where: {experiment: quartet}

per_recording:
  pair1:
    tracking:
      tank:
        compartments:
          fish: {corners: [[14, 14], [159, 146]], animals: 1}
          stimulus: {corners: [[160, 14], [306, 146]], animals: 1}
