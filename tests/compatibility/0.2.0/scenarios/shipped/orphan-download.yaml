description: A browser download belongs to no session, and must be claimed.
steps:
  - visit: https://billing.example.com/invoices
  - download: {filename: invoice.csv, text: "invoice,amount\n1001,250.00\n", orphan: true}
result:
  summary: A pop-up window downloaded invoice.csv.
