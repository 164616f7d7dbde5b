groups: [{name: finance, owner: {name: Finance team}}]
sources:
  - name: landing
    schema: public
    tables:
      - {name: orders, identifier: t, columns: [{name: id, data_tests: [unique]}]}
      - {name: customers}
      - {name: unread}
models:
  - {name: stg_orders, config: {meta: {owner: data-platform}}}
  - {name: revenue, config: {group: finance}}
exposures:
  - {name: weekly_sales, type: dashboard, depends_on: ["ref('revenue')"], owner: {email: sales@example.com}}
