description: Pays an invoice, and delivers the receipt.
match: { goal: invoice }
steps:
  - reasoning: Opening the invoice.
  - reasoning: Paying 42 €.
  - write: { path: receipt.txt, text: Paid 42 € }
result: { summary: Paid the invoice., artifacts: [receipt.txt] }
