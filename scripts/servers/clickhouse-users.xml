<!-- This build of ClickHouse cannot make users by SQL. The user "loader" has what `driftgate check` finds missing for the user "nobody". -->
<clickhouse>
  <profiles><default/></profiles>
  <users>
    <default><password/><networks><ip>127.0.0.1</ip></networks></default>
    <nobody><password/><networks><ip>127.0.0.1</ip></networks><grants><query>GRANT SELECT ON elsewhere.*</query></grants></nobody>
    <loader>
      <password/><networks><ip>127.0.0.1</ip></networks>
      <grants>
        <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
        <query>GRANT TABLE ENGINE ON MergeTree</query>
        <query>GRANT TABLE ENGINE ON ReplacingMergeTree</query>
        <query>GRANT SELECT, INSERT, ALTER TABLE, CREATE TABLE, DROP TABLE, OPTIMIZE, CREATE DATABASE ON `granted_state`.*</query>
        <query>GRANT SELECT, INSERT, ALTER TABLE, CREATE TABLE, DROP TABLE, CREATE DATABASE ON `granted`.*</query>
      </grants>
    </loader>
  </users>
</clickhouse>
