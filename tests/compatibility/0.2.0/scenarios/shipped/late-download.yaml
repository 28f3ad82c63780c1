description: A browser download lands a second after the turn has ended.
steps:
  - visit: https://billing.example.com/invoices
  - download: {filename: invoice.csv, text: "invoice,amount\n1001,250.00\n", after: 1s}
result:
  summary: Started downloading invoice.csv.
