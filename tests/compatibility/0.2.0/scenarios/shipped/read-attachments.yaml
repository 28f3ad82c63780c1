description: Lists the attachments that it was told of.
steps:
  - if: attachments
    then:
      - step: Reading {{ attachments | join(', ') }}
    else:
      - finish: {summary: There are no attachments.}
result:
  summary: "Attachments: {{ attachments | join(', ') }}"
