name: Spec gate
on:
  pull_request:
  merge_group:
  schedule:
    - cron: "17 6 * * *" # an expired waiver fails without waiting for a pull request
permissions:
  contents: read
jobs:
  specgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # The regression run and the specs' examples need the project's dependencies.
{% for directory, command in install_steps %}
      - run: {{ command | quoted }}
{% if directory %}
        working-directory: {{ directory | quoted }}
{% endif %}
{% else %}
      # Install them here.
{% endfor %}
{% if action %}
      - uses: {{ action | quoted }}
{% else %}
      - uses: org/specgate@v1 # replace `org` with the owner of your copy of specgate
{% endif %}
