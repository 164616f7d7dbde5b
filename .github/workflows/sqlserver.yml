name: SQL Server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {version: 2019, edition: Express, collation: Latin1_General_100_CS_AS}
          - {version: 2022, edition: Developer, collation: SQL_Latin1_General_CP1_CI_AS}
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:${{ matrix.version }}-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_PID: ${{ matrix.edition }}
          MSSQL_COLLATION: ${{ matrix.collation }}
          MSSQL_SA_PASSWORD: Throwaway-1433 # the container lives for one job
        ports: ["1433:1433"]
        # The server answers once before it has changed its collation.
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Throwaway-1433 -Q \"SELECT SERVERPROPERTY('Collation')\" | grep -q ${{ matrix.collation }}"
          --health-interval 5s
          --health-timeout 10s
          --health-retries 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go test -race -count=1 -timeout 25m -v ./sinks/mssql
        env:
          DRIFTGATE_TEST_SQLSERVER: sqlserver://sa:Throwaway-1433@127.0.0.1:1433?encrypt=true&trustservercertificate=true
