steps:
  - activity: {title: Use the billing skill, kind: skill, state: running, facts: {skill: {name: billing}}}
  - activity: {title: Pay invoice 1001, kind: browser, state: declined}
  - screenshot:
  - activity: Use the billing skill
