description: A browser download lands during the turn.
steps:
  - visit: https://billing.example.com/invoices
  - download: {filename: invoice.csv, text: "invoice,amount\n1001,250.00\n"}
result:
  summary: Downloaded invoice.csv.
