description: Prints every secret, to show redaction.
steps:
  - reasoning: &leak >-
      {% for name, value in secrets | items %}{{ name }} is {{ value }}
      {%- if not loop.last %}, {% endif %}{% else %}There are no secrets{% endfor %}
  # A command is never a template. Values reach it through `env`.
  - shell:
      run: printf '%s\n' "$LEAK"
      env: {LEAK: *leak}
result:
  summary: *leak
