
-- append
INSERT INTO `landing`.`orders` (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) SELECT s.c0, s.c1, s.c2, s.c3, s.c4, IF(SUBSTR(s.absent, 6, 1) = '1', 7, s.c5), s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s;

-- full refresh
BEGIN TRANSACTION;
TRUNCATE TABLE `landing`.`orders`;
INSERT INTO `landing`.`orders` (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s;
COMMIT TRANSACTION;

-- replace partitions
DECLARE __dpone__low0, __dpone__high0 DATE;
BEGIN TRANSACTION;
SET (__dpone__low0, __dpone__high0) = (SELECT AS STRUCT MIN(s.c1), MAX(s.c1) FROM `driftgate`.`stage` AS s);
MERGE `landing`.`orders` AS t USING (SELECT DISTINCT s.c1 AS c1 FROM `driftgate`.`stage` AS s) AS s ON t.`day` = s.c1 AND t.`day` BETWEEN __dpone__low0 AND __dpone__high0
WHEN MATCHED THEN DELETE;
INSERT INTO `landing`.`orders` (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s;
COMMIT TRANSACTION;

-- replace by values that may be NULL
BEGIN TRANSACTION;
MERGE `landing`.`orders` AS t USING (SELECT DISTINCT s.c7 AS c7, TO_JSON_STRING(s.c4) AS c4 FROM `driftgate`.`stage` AS s) AS s ON (t.`gone` = s.c7 OR (t.`gone` IS NULL AND s.c7 IS NULL)) AND (TO_JSON_STRING(t.`j`) = s.c4 OR (TO_JSON_STRING(t.`j`) IS NULL AND s.c4 IS NULL))
WHEN MATCHED THEN DELETE;
INSERT INTO `landing`.`orders` (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s;
COMMIT TRANSACTION;

-- merge, partitioned by a column outside the key
MERGE `landing`.`orders` AS t USING `driftgate`.`stage` AS s ON t.`id` = s.c0
WHEN MATCHED THEN UPDATE SET t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN NOT MATCHED THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);

-- merge with deletes, partitioned and clustered by the key
DECLARE __dpone__low0, __dpone__high0 INT64;
DECLARE __dpone__low1, __dpone__high1 DATE;
BEGIN TRANSACTION;
SET (__dpone__low0, __dpone__high0, __dpone__low1, __dpone__high1) = (SELECT AS STRUCT MIN(s.c0), MAX(s.c0), MIN(s.c1), MAX(s.c1) FROM `driftgate`.`stage` AS s);
MERGE `landing`.`orders` AS t USING `driftgate`.`stage` AS s ON t.`id` = s.c0 AND t.`day` = s.c1 AND t.`id` BETWEEN __dpone__low0 AND __dpone__high0 AND t.`day` BETWEEN __dpone__low1 AND __dpone__high1
WHEN MATCHED AND s.deletes THEN DELETE
WHEN MATCHED AND NOT s.deletes THEN UPDATE SET t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN NOT MATCHED AND NOT s.deletes THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);
COMMIT TRANSACTION;

-- merge by a key that has no equals
CREATE TEMP FUNCTION __dpone__fold(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS 'const streamAt = 42, offsetAt = 52, length = 64, maxLength = 86\x0a// This applies one key\'s changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with\x0a// a negative place. The result has a row for each change whose cells may still count, or else for the last change.\x0aconst known = (p) => p !== null && (p.length === length || p.length === maxLength)\x0aconst stream = (p) => p.slice(streamAt, offsetAt)\x0aconst wins = (change, row) => {\x0a  if (change.version !== null && row.version !== null && change.version !== row.version) {\x0a    return change.version > row.version\x0a  }\x0a  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)\x0a}\x0aconst won = (at, stored) => {\x0a  if (!known(stored)) return at\x0a  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))\x0a}\x0aconst lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)\x0a\x0alet row = null\x0alet anew = true\x0alet places = []\x0afor (const change of changes) {\x0a  if (change.place < 0) {\x0a    row = { version: change.version, position: change.position }\x0a    anew = false\x0a  } else if (row === null && (change.loses || change.deletes)) {\x0a    continue\x0a  } else if (row !== null && (change.loses || !wins(change, row))) {\x0a    row.position = lost(change.position, row.position)\x0a  } else if (change.deletes && !soft) {\x0a    row = null\x0a    anew = true\x0a    places = []\x0a  } else {\x0a    row = row || { version: null, position: null }\x0a    if (change.version !== null || !change.keeps_version) row.version = change.version\x0a    row.position = won(change.position, row.position)\x0a    places.push(change.place)\x0a  }\x0a}\x0aconst writes = places.length > 0\x0aif (!writes) places.push(changes[changes.length - 1].place)\x0aconst position = (row && row.position) || ""\x0areturn places.map((place) => ({ place, anew, gone: row === null, writes, position }))\x0a';
BEGIN TRANSACTION;
MERGE `landing`.`orders` AS t USING (WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY TO_JSON_STRING(s.c4)) AS k, s.place, s.deletes, s.loses, CAST(NULL AS INT64) AS version, FALSE AS keeps_version, CAST(NULL AS STRING) AS position, s.c4 FROM `driftgate`.`stage` AS s),
history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s
UNION ALL SELECT s.k, -1, FALSE, FALSE, NULL, FALSE, NULL FROM staged AS s JOIN `landing`.`orders` AS t ON TO_JSON_STRING(t.`j`) = TO_JSON_STRING(s.c4) WHERE s.place = s.k GROUP BY s.k),
ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) AS version_rank FROM history AS s),
folded AS (SELECT s.k, __dpone__fold(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, s.position AS position) ORDER BY s.place), FALSE) AS results FROM ranked AS s GROUP BY s.k),
outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position FROM folded AS s CROSS JOIN UNNEST(s.results) AS r),
latest AS (SELECT o.anew, o.gone, o.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s JOIN outcomes AS o ON o.place = s.place WHERE TRUE QUALIFY o.place = MAX(o.place) OVER (PARTITION BY o.k))
SELECT s.anew, s.gone, s.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM latest AS s) AS s ON TO_JSON_STRING(t.`j`) = TO_JSON_STRING(s.c4)
WHEN MATCHED AND s.writes THEN UPDATE SET t.`id` = s.c0, t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN NOT MATCHED AND s.writes THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);
COMMIT TRANSACTION;

-- merge of new keys only
BEGIN TRANSACTION;
IF EXISTS (SELECT DISTINCT s.place FROM `driftgate`.`stage` AS s JOIN `landing`.`orders` AS t ON t.`id` = s.c0) THEN RAISE USING MESSAGE = 'driftgate: the state has moved'; END IF;
MERGE `landing`.`orders` AS t USING `driftgate`.`stage` AS s ON t.`id` = s.c0
WHEN MATCHED THEN UPDATE SET t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN NOT MATCHED THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);
COMMIT TRANSACTION;

-- merge with versions, soft deletes and absent cells
CREATE TEMP FUNCTION __dpone__fold(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS 'const streamAt = 42, offsetAt = 52, length = 64, maxLength = 86\x0a// This applies one key\'s changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with\x0a// a negative place. The result has a row for each change whose cells may still count, or else for the last change.\x0aconst known = (p) => p !== null && (p.length === length || p.length === maxLength)\x0aconst stream = (p) => p.slice(streamAt, offsetAt)\x0aconst wins = (change, row) => {\x0a  if (change.version !== null && row.version !== null && change.version !== row.version) {\x0a    return change.version > row.version\x0a  }\x0a  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)\x0a}\x0aconst won = (at, stored) => {\x0a  if (!known(stored)) return at\x0a  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))\x0a}\x0aconst lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)\x0a\x0alet row = null\x0alet anew = true\x0alet places = []\x0afor (const change of changes) {\x0a  if (change.place < 0) {\x0a    row = { version: change.version, position: change.position }\x0a    anew = false\x0a  } else if (row === null && (change.loses || change.deletes)) {\x0a    continue\x0a  } else if (row !== null && (change.loses || !wins(change, row))) {\x0a    row.position = lost(change.position, row.position)\x0a  } else if (change.deletes && !soft) {\x0a    row = null\x0a    anew = true\x0a    places = []\x0a  } else {\x0a    row = row || { version: null, position: null }\x0a    if (change.version !== null || !change.keeps_version) row.version = change.version\x0a    row.position = won(change.position, row.position)\x0a    places.push(change.place)\x0a  }\x0a}\x0aconst writes = places.length > 0\x0aif (!writes) places.push(changes[changes.length - 1].place)\x0aconst position = (row && row.position) || ""\x0areturn places.map((place) => ({ place, anew, gone: row === null, writes, position }))\x0a';
BEGIN TRANSACTION;
MERGE `landing`.`orders` AS t USING (WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY s.c0) AS k, s.place, s.deletes, s.loses, SAFE_CAST(s.c6 AS BIGNUMERIC) AS version, (s.deletes OR FALSE) AS keeps_version, CAST(NULL AS STRING) AS position, s.c0 FROM `driftgate`.`stage` AS s),
history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s
UNION ALL SELECT s.k, -1, FALSE, FALSE, MAX(SAFE_CAST(t.`version` AS BIGNUMERIC)), FALSE, NULL FROM staged AS s JOIN `landing`.`orders` AS t ON t.`id` = s.c0 WHERE s.place = s.k GROUP BY s.k),
ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) AS version_rank FROM history AS s),
folded AS (SELECT s.k, __dpone__fold(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, s.position AS position) ORDER BY s.place), TRUE) AS results FROM ranked AS s GROUP BY s.k),
outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position FROM folded AS s CROSS JOIN UNNEST(s.results) AS r),
latest AS (SELECT o.anew, o.gone, o.writes, s.c0, LAST_VALUE(IF(FALSE OR s.deletes, NULL, STRUCT(s.c1 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c1, LAST_VALUE(IF(SUBSTR(s.absent, 3, 1) = '1' OR s.deletes, NULL, STRUCT(s.c2 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c2, LAST_VALUE(IF(SUBSTR(s.absent, 4, 1) = '1' OR s.deletes, NULL, STRUCT(s.c3 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c3, LAST_VALUE(IF(FALSE OR s.deletes, NULL, STRUCT(s.c4 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c4, LAST_VALUE(IF(SUBSTR(s.absent, 6, 1) = '1' OR s.deletes, NULL, STRUCT(s.c5 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c5, LAST_VALUE(IF(FALSE OR (s.deletes AND s.c6 IS NULL), NULL, STRUCT(s.c6 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c6, LAST_VALUE(IF(FALSE, NULL, STRUCT(s.c7 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c7, LAST_VALUE(IF(FALSE OR s.deletes, NULL, STRUCT(s.c8 AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS c8 FROM `driftgate`.`stage` AS s JOIN outcomes AS o ON o.place = s.place WHERE TRUE QUALIFY o.place = MAX(o.place) OVER (PARTITION BY o.k))
SELECT s.anew, s.gone, s.writes, s.c0, s.c1.cell AS c1, s.c1 IS NULL AS a1, s.c2.cell AS c2, s.c2 IS NULL AS a2, s.c3.cell AS c3, s.c3 IS NULL AS a3, s.c4.cell AS c4, s.c4 IS NULL AS a4, s.c5.cell AS c5, s.c5 IS NULL AS a5, s.c6.cell AS c6, s.c6 IS NULL AS a6, s.c7.cell AS c7, s.c7 IS NULL AS a7, s.c8.cell AS c8, s.c8 IS NULL AS a8 FROM latest AS s) AS s ON t.`id` = s.c0
WHEN MATCHED AND s.writes THEN UPDATE SET t.`day` = IF(s.a1, t.`day`, s.c1), t.`t` = IF(s.a2, t.`t`, s.c2), t.`s` = IF(s.a3, t.`s`, s.c3), t.`j` = IF(s.a4, t.`j`, s.c4), t.`tier` = IF(s.a5, t.`tier`, s.c5), t.`version` = IF(s.a6, t.`version`, s.c6), t.`gone` = IF(s.a7, t.`gone`, s.c7), t.`at` = IF(s.a8, t.`at`, s.c8)
WHEN NOT MATCHED AND s.writes THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, IF(s.a5, 7, s.c5), s.c6, s.c7, s.c8);
COMMIT TRANSACTION;

-- new rows that lack a required cell
CREATE TEMP FUNCTION __dpone__fold(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS 'const streamAt = 42, offsetAt = 52, length = 64, maxLength = 86\x0a// This applies one key\'s changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with\x0a// a negative place. The result has a row for each change whose cells may still count, or else for the last change.\x0aconst known = (p) => p !== null && (p.length === length || p.length === maxLength)\x0aconst stream = (p) => p.slice(streamAt, offsetAt)\x0aconst wins = (change, row) => {\x0a  if (change.version !== null && row.version !== null && change.version !== row.version) {\x0a    return change.version > row.version\x0a  }\x0a  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)\x0a}\x0aconst won = (at, stored) => {\x0a  if (!known(stored)) return at\x0a  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))\x0a}\x0aconst lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)\x0a\x0alet row = null\x0alet anew = true\x0alet places = []\x0afor (const change of changes) {\x0a  if (change.place < 0) {\x0a    row = { version: change.version, position: change.position }\x0a    anew = false\x0a  } else if (row === null && (change.loses || change.deletes)) {\x0a    continue\x0a  } else if (row !== null && (change.loses || !wins(change, row))) {\x0a    row.position = lost(change.position, row.position)\x0a  } else if (change.deletes && !soft) {\x0a    row = null\x0a    anew = true\x0a    places = []\x0a  } else {\x0a    row = row || { version: null, position: null }\x0a    if (change.version !== null || !change.keeps_version) row.version = change.version\x0a    row.position = won(change.position, row.position)\x0a    places.push(change.place)\x0a  }\x0a}\x0aconst writes = places.length > 0\x0aif (!writes) places.push(changes[changes.length - 1].place)\x0aconst position = (row && row.position) || ""\x0areturn places.map((place) => ({ place, anew, gone: row === null, writes, position }))\x0a';
WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY s.c0) AS k, s.place, s.deletes, s.loses, SAFE_CAST(s.c6 AS BIGNUMERIC) AS version, (s.deletes OR FALSE) AS keeps_version, CAST(NULL AS STRING) AS position, s.c0 FROM `driftgate`.`stage` AS s),
history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s
UNION ALL SELECT s.k, -1, FALSE, FALSE, MAX(SAFE_CAST(t.`version` AS BIGNUMERIC)), FALSE, NULL FROM staged AS s JOIN `landing`.`orders` AS t ON t.`id` = s.c0 WHERE s.place = s.k GROUP BY s.k),
ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) AS version_rank FROM history AS s),
folded AS (SELECT s.k, __dpone__fold(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, s.position AS position) ORDER BY s.place), TRUE) AS results FROM ranked AS s GROUP BY s.k),
outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position FROM folded AS s CROSS JOIN UNNEST(s.results) AS r),
lacking AS (SELECT s.place, s.deletes, CASE WHEN LOGICAL_AND(SUBSTR(s.absent, 3, 1) = '1' OR s.deletes) OVER (PARTITION BY o.k) THEN 0 END AS cell FROM `driftgate`.`stage` AS s JOIN outcomes AS o ON o.place = s.place WHERE o.anew AND o.writes)
SELECT s.place, s.cell FROM lacking AS s WHERE s.cell IS NOT NULL AND NOT s.deletes;

-- merge in order
DECLARE __dpone__low0, __dpone__high0 INT64;
BEGIN TRANSACTION;
SET (__dpone__low0, __dpone__high0) = (SELECT AS STRUCT MIN(s.c0), MAX(s.c0) FROM `driftgate`.`stage` AS s);
MERGE `landing`.`orders` AS t USING `driftgate`.`stage` AS s ON t.`id` = s.c0 AND t.`id` BETWEEN __dpone__low0 AND __dpone__high0
WHEN MATCHED AND (s.loses OR NOT IFNULL(IF(SAFE_CAST(s.c6 AS BIGNUMERIC) = SAFE_CAST(t.`version` AS BIGNUMERIC), NULL, SAFE_CAST(s.c6 AS BIGNUMERIC) > SAFE_CAST(t.`version` AS BIGNUMERIC)), (t.`at` IS NULL OR s.c8 >= t.`at` OR SUBSTR(s.c8, 43, 10) = SUBSTR(t.`at`, 43, 10)))) THEN UPDATE SET t.`at` = CASE WHEN t.`at` IS NULL THEN s.c8 ELSE CONCAT(SUBSTR(t.`at`, 1, 64), SUBSTR(s.c8, 43, 22)) END
WHEN MATCHED AND s.deletes THEN DELETE
WHEN MATCHED AND NOT s.deletes THEN UPDATE SET t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = CONCAT(s.c8, CASE WHEN t.`at` IS NULL THEN '' WHEN SUBSTR(s.c8, 43, 10) = SUBSTR(t.`at`, 43, 10) THEN SUBSTR(t.`at`, 65, 22) ELSE SUBSTR(t.`at`, 43, 22) END)
WHEN NOT MATCHED AND NOT s.loses AND NOT s.deletes THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);
COMMIT TRANSACTION;

-- notes
SELECT n.note, n.position, n.owed FROM `driftgate`.`notes_landing_orders_eb3155e45a5bdd62` AS n WHERE n.position >= @since AND n.note IN UNNEST(SPLIT(@keys, ',')) QUALIFY ROW_NUMBER() OVER (PARTITION BY n.note ORDER BY n.position DESC, n.serial DESC) = 1;

-- notes and rows go into a new backlog
BEGIN TRANSACTION;
MERGE `driftgate`.`notes_landing_orders_eb3155e45a5bdd62` AS t USING (SELECT * FROM `driftgate`.`notes_landing_orders_eb3155e45a5bdd62` AS n WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY n.note ORDER BY n.position DESC, n.serial DESC) = 1) AS s ON t.note = s.note
WHEN MATCHED AND (t.serial != s.serial OR SUBSTR(s.position, 53, 12) < CASE SUBSTR(s.position, 43, 10) WHEN '0a' THEN '000000000007' ELSE '000000000000' END) THEN DELETE;
INSERT INTO `driftgate`.`notes_landing_orders_eb3155e45a5bdd62` (note, position, owed, serial) SELECT s.note, s.position, s.copies, 1 FROM `driftgate`.`stage` AS s WHERE s.note IS NOT NULL;
TRUNCATE TABLE `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`;
INSERT INTO `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7` SELECT * REPLACE (s.place + 0 AS place) FROM (SELECT * FROM `driftgate`.`stage` WHERE note IS NULL) AS s;
COMMIT TRANSACTION;

-- its merge, as an older release runs it
DECLARE __dpone__low0, __dpone__high0 INT64;
CREATE TEMP FUNCTION __dpone__fold(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS 'const streamAt = 42, offsetAt = 52, length = 64, maxLength = 86\x0a// This applies one key\'s changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with\x0a// a negative place. The result has a row for each change whose cells may still count, or else for the last change.\x0aconst known = (p) => p !== null && (p.length === length || p.length === maxLength)\x0aconst stream = (p) => p.slice(streamAt, offsetAt)\x0aconst wins = (change, row) => {\x0a  if (change.version !== null && row.version !== null && change.version !== row.version) {\x0a    return change.version > row.version\x0a  }\x0a  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)\x0a}\x0aconst won = (at, stored) => {\x0a  if (!known(stored)) return at\x0a  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))\x0a}\x0aconst lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)\x0a\x0alet row = null\x0alet anew = true\x0alet places = []\x0afor (const change of changes) {\x0a  if (change.place < 0) {\x0a    row = { version: change.version, position: change.position }\x0a    anew = false\x0a  } else if (row === null && (change.loses || change.deletes)) {\x0a    continue\x0a  } else if (row !== null && (change.loses || !wins(change, row))) {\x0a    row.position = lost(change.position, row.position)\x0a  } else if (change.deletes && !soft) {\x0a    row = null\x0a    anew = true\x0a    places = []\x0a  } else {\x0a    row = row || { version: null, position: null }\x0a    if (change.version !== null || !change.keeps_version) row.version = change.version\x0a    row.position = won(change.position, row.position)\x0a    places.push(change.place)\x0a  }\x0a}\x0aconst writes = places.length > 0\x0aif (!writes) places.push(changes[changes.length - 1].place)\x0aconst position = (row && row.position) || ""\x0areturn places.map((place) => ({ place, anew, gone: row === null, writes, position }))\x0a';
BEGIN TRANSACTION;
UPDATE `driftgate`.`state_landing_orders_eb3155e45a5bdd62` SET version = version WHERE key = 'journal/landing/orders/' AND STRPOS(value, 'driftgate_backlog_name') > 0;
IF @@row_count != 1 THEN RAISE USING MESSAGE = 'driftgate: the state has moved'; END IF;
SET (__dpone__low0, __dpone__high0) = (SELECT AS STRUCT MIN(s.c0), MAX(s.c0) FROM (SELECT * REPLACE (CAST(c6 AS STRING) AS c6) FROM `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`) AS s);
MERGE `landing`.`orders` AS t USING (WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY s.c0) AS k, s.place, s.deletes, s.loses, SAFE_CAST(s.c6 AS BIGNUMERIC) AS version, (s.deletes OR FALSE) AS keeps_version, s.c8 AS position, s.c0 FROM (SELECT * REPLACE (CAST(c6 AS STRING) AS c6) FROM `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`) AS s),
history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s
UNION ALL SELECT s.k, -1, FALSE, FALSE, MAX(SAFE_CAST(t.`version` AS BIGNUMERIC)), FALSE, MAX(t.`at`) FROM staged AS s JOIN `landing`.`orders` AS t ON t.`id` = s.c0 AND t.`id` BETWEEN __dpone__low0 AND __dpone__high0 WHERE s.place = s.k GROUP BY s.k),
ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) AS version_rank FROM history AS s),
folded AS (SELECT s.k, __dpone__fold(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, s.position AS position) ORDER BY s.place), FALSE) AS results FROM ranked AS s GROUP BY s.k),
outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position FROM folded AS s CROSS JOIN UNNEST(s.results) AS r),
latest AS (SELECT o.anew, o.gone, o.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, o.position AS c8 FROM (SELECT * REPLACE (CAST(c6 AS STRING) AS c6) FROM `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`) AS s JOIN outcomes AS o ON o.place = s.place WHERE TRUE QUALIFY o.place = MAX(o.place) OVER (PARTITION BY o.k))
SELECT s.anew, s.gone, s.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM latest AS s) AS s ON t.`id` = s.c0 AND t.`id` BETWEEN __dpone__low0 AND __dpone__high0
WHEN MATCHED AND s.gone THEN DELETE
WHEN MATCHED AND s.anew THEN UPDATE SET t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN MATCHED AND s.writes THEN UPDATE SET t.`day` = s.c1, t.`t` = s.c2, t.`s` = s.c3, t.`j` = s.c4, t.`tier` = s.c5, t.`version` = s.c6, t.`gone` = s.c7, t.`at` = s.c8
WHEN MATCHED THEN UPDATE SET t.`at` = s.c8
WHEN NOT MATCHED AND s.writes THEN INSERT (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);
TRUNCATE TABLE `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`;
COMMIT TRANSACTION;
SELECT ERROR('BigQuery refuses to merge the rows that wait in driftgate.backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7: upgrade this instance to see why. Retrying may solve the problem');

-- the table as its backlog will leave it
CREATE TEMP FUNCTION __dpone__fold(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS 'const streamAt = 42, offsetAt = 52, length = 64, maxLength = 86\x0a// This applies one key\'s changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with\x0a// a negative place. The result has a row for each change whose cells may still count, or else for the last change.\x0aconst known = (p) => p !== null && (p.length === length || p.length === maxLength)\x0aconst stream = (p) => p.slice(streamAt, offsetAt)\x0aconst wins = (change, row) => {\x0a  if (change.version !== null && row.version !== null && change.version !== row.version) {\x0a    return change.version > row.version\x0a  }\x0a  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)\x0a}\x0aconst won = (at, stored) => {\x0a  if (!known(stored)) return at\x0a  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))\x0a}\x0aconst lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)\x0a\x0alet row = null\x0alet anew = true\x0alet places = []\x0afor (const change of changes) {\x0a  if (change.place < 0) {\x0a    row = { version: change.version, position: change.position }\x0a    anew = false\x0a  } else if (row === null && (change.loses || change.deletes)) {\x0a    continue\x0a  } else if (row !== null && (change.loses || !wins(change, row))) {\x0a    row.position = lost(change.position, row.position)\x0a  } else if (change.deletes && !soft) {\x0a    row = null\x0a    anew = true\x0a    places = []\x0a  } else {\x0a    row = row || { version: null, position: null }\x0a    if (change.version !== null || !change.keeps_version) row.version = change.version\x0a    row.position = won(change.position, row.position)\x0a    places.push(change.place)\x0a  }\x0a}\x0aconst writes = places.length > 0\x0aif (!writes) places.push(changes[changes.length - 1].place)\x0aconst position = (row && row.position) || ""\x0areturn places.map((place) => ({ place, anew, gone: row === null, writes, position }))\x0a';
SELECT CASE WHEN s.anew THEN s.c0 WHEN s.writes THEN s.c0 ELSE t.`id` END AS c0, CASE WHEN s.anew THEN s.c1 WHEN s.writes THEN s.c1 ELSE t.`day` END AS c1, CASE WHEN s.anew THEN s.c2 WHEN s.writes THEN s.c2 ELSE t.`t` END AS c2, CASE WHEN s.anew THEN s.c3 WHEN s.writes THEN s.c3 ELSE t.`s` END AS c3, CASE WHEN s.anew THEN s.c4 WHEN s.writes THEN s.c4 ELSE t.`j` END AS c4, CASE WHEN s.anew THEN s.c5 WHEN s.writes THEN s.c5 ELSE t.`tier` END AS c5, CASE WHEN s.anew THEN s.c6 WHEN s.writes THEN s.c6 ELSE t.`version` END AS c6, CASE WHEN s.anew THEN s.c7 WHEN s.writes THEN s.c7 ELSE t.`gone` END AS c7, CASE WHEN s.anew THEN s.c8 WHEN NOT s.anew THEN s.c8 ELSE t.`at` END AS c8 FROM `landing`.`orders` AS t FULL JOIN (WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY s.c0) AS k, s.place, s.deletes, s.loses, SAFE_CAST(s.c6 AS BIGNUMERIC) AS version, (s.deletes OR FALSE) AS keeps_version, s.c8 AS position, s.c0 FROM (SELECT * REPLACE (CAST(c6 AS STRING) AS c6) FROM `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`) AS s),
history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s
UNION ALL SELECT s.k, -1, FALSE, FALSE, MAX(SAFE_CAST(t.`version` AS BIGNUMERIC)), FALSE, MAX(t.`at`) FROM staged AS s JOIN `landing`.`orders` AS t ON t.`id` = s.c0 WHERE s.place = s.k GROUP BY s.k),
ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) AS version_rank FROM history AS s),
folded AS (SELECT s.k, __dpone__fold(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, s.position AS position) ORDER BY s.place), FALSE) AS results FROM ranked AS s GROUP BY s.k),
outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position FROM folded AS s CROSS JOIN UNNEST(s.results) AS r),
latest AS (SELECT o.anew, o.gone, o.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, o.position AS c8 FROM (SELECT * REPLACE (CAST(c6 AS STRING) AS c6) FROM `driftgate`.`backlog_landing_orders_eb3155e45a5bdd62_1e5fd384ced7`) AS s JOIN outcomes AS o ON o.place = s.place WHERE TRUE QUALIFY o.place = MAX(o.place) OVER (PARTITION BY o.k))
SELECT s.anew, s.gone, s.writes, s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM latest AS s) AS s ON t.`id` = s.c0 WHERE NOT IFNULL(s.gone, FALSE);

-- truncate
DELETE FROM `landing`.`orders` AS t WHERE (t.`at` IS NULL OR '00ff' >= t.`at` OR SUBSTR('00ff', 43, 10) = SUBSTR(t.`at`, 43, 10));

-- sweep
BEGIN TRANSACTION;
IF NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE (t.`at` IS NOT NULL AND (SUBSTR(t.`at`, 53, 12) >= CASE SUBSTR(t.`at`, 43, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END OR SUBSTR(t.`at`, 75, 12) >= CASE SUBSTR(t.`at`, 65, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END))) THEN RAISE USING MESSAGE = 'driftgate: no row was touched'; END IF;
DELETE FROM `landing`.`orders` AS t WHERE NOT (t.`at` IS NOT NULL AND (SUBSTR(t.`at`, 53, 12) >= CASE SUBSTR(t.`at`, 43, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END OR SUBSTR(t.`at`, 75, 12) >= CASE SUBSTR(t.`at`, 65, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END));
COMMIT TRANSACTION;

-- soft sweep
BEGIN TRANSACTION;
IF NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE (t.`at` IS NOT NULL AND (SUBSTR(t.`at`, 53, 12) >= CASE SUBSTR(t.`at`, 43, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END OR SUBSTR(t.`at`, 75, 12) >= CASE SUBSTR(t.`at`, 65, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END))) THEN RAISE USING MESSAGE = 'driftgate: no row was touched'; END IF;
UPDATE `landing`.`orders` AS t SET t.`gone` = (SELECT s.c7 FROM `driftgate`.`stage` AS s) WHERE NOT (t.`at` IS NOT NULL AND (SUBSTR(t.`at`, 53, 12) >= CASE SUBSTR(t.`at`, 43, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END OR SUBSTR(t.`at`, 75, 12) >= CASE SUBSTR(t.`at`, 65, 10) WHEN '0a' THEN '000000000007' ELSE 'g' END)) AND t.`gone` IS NULL;
COMMIT TRANSACTION;

-- rows that equal deletes
SELECT s.place, e.position, SUM(e.copies) FROM `driftgate`.`stage` AS s JOIN (SELECT '' AS likeness, '' AS position, 0 AS copies
UNION ALL SELECT TO_JSON_STRING(STRUCT(s.c0 AS c0, s.c3 AS c3, s.c4 AS c4)) AS likeness, IF(s.deletes, s.position, IFNULL(s.c8, '')) AS position, IF(s.deletes, -s.copies, 1) AS copies FROM `driftgate`.`stage` AS s
UNION ALL SELECT TO_JSON_STRING(STRUCT(t.`id` AS c0, t.`s` AS c3, t.`j` AS c4)) AS likeness, IFNULL(t.`at`, '') AS position, 1 AS copies FROM `landing`.`orders` AS t) AS e ON e.likeness = TO_JSON_STRING(STRUCT(s.c0 AS c0, s.c3 AS c3, s.c4 AS c4)) GROUP BY s.place, e.position HAVING SUM(e.copies) > 0;

-- deletes without a key
BEGIN TRANSACTION;
CREATE TEMP TABLE __dpone__spared0 AS SELECT t.* FROM `landing`.`orders` AS t JOIN (SELECT TO_JSON_STRING(STRUCT(s.c0 AS c0, s.c3 AS c3, s.c4 AS c4)) AS likeness, s.position, SUM(s.copies) AS copies FROM `driftgate`.`stage` AS s WHERE s.deletes GROUP BY 1, 2) AS __dpone__removals ON TO_JSON_STRING(STRUCT(t.`id` AS c0, t.`s` AS c3, t.`j` AS c4)) = __dpone__removals.likeness AND IFNULL(t.`at`, '') = __dpone__removals.position WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY __dpone__removals.likeness, __dpone__removals.position) > __dpone__removals.copies;
MERGE `landing`.`orders` AS t USING (SELECT TO_JSON_STRING(STRUCT(s.c0 AS c0, s.c3 AS c3, s.c4 AS c4)) AS likeness, s.position, SUM(s.copies) AS copies FROM `driftgate`.`stage` AS s WHERE s.deletes GROUP BY 1, 2) AS __dpone__removals ON TO_JSON_STRING(STRUCT(t.`id` AS c0, t.`s` AS c3, t.`j` AS c4)) = __dpone__removals.likeness AND IFNULL(t.`at`, '') = __dpone__removals.position
WHEN MATCHED THEN DELETE;
INSERT INTO `landing`.`orders` SELECT * FROM __dpone__spared0;
INSERT INTO `landing`.`orders` (`id`, `day`, `t`, `s`, `j`, `tier`, `version`, `gone`, `at`) SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8 FROM `driftgate`.`stage` AS s WHERE NOT s.deletes;
COMMIT TRANSACTION;

-- a report, its table's record, and a lane that goes
BEGIN TRANSACTION;
MERGE `driftgate`.`state_landing_orders_eb3155e45a5bdd62` AS t USING (SELECT e.key, e.version, e.value FROM UNNEST(@p0) AS e) AS s ON t.key = s.key
WHEN MATCHED AND s.version = t.version AND s.value = '' THEN DELETE
WHEN MATCHED AND s.version IN (-1, t.version) THEN UPDATE SET version = t.version + 1, value = s.value
WHEN NOT MATCHED AND s.version IN (-1, 0) AND s.value != '' THEN INSERT (key, version, value) VALUES (s.key, 1, s.value);
IF @@row_count != 2 THEN RAISE USING MESSAGE = 'driftgate: the state has moved'; END IF;
DELETE FROM `driftgate`.`state_landing_orders_eb3155e45a5bdd62` WHERE key IN UNNEST(@p1);
INSERT INTO `driftgate`.`state` (key, version, value) SELECT e.key, 1, e.value FROM UNNEST(@p2) AS e;
INSERT INTO `driftgate`.`ledger` (key, version, value) SELECT e.key, 1, e.value FROM UNNEST(@p3) AS e;
COMMIT TRANSACTION;

-- a state table
CREATE TABLE IF NOT EXISTS `driftgate`.`ledger` CLUSTER BY key AS SELECT '' AS key, 1 AS version, '' AS value;

-- reports
SELECT key, version, value FROM `driftgate`.`ledger` WHERE STARTS_WITH(key, @prefix);

-- create
CREATE SCHEMA IF NOT EXISTS `landing`;
CREATE TABLE `landing`.`orders` (`b` BOOL DEFAULT FALSE, `i` INT64 DEFAULT -9223372036854775808, `u` NUMERIC(20, 0) DEFAULT NUMERIC '18446744073709551615', `n` NUMERIC(5, 5) DEFAULT NUMERIC '-0.00001', `big` BIGNUMERIC(60, 30) DEFAULT BIGNUMERIC '1.5', `huge` BIGNUMERIC DEFAULT BIGNUMERIC '-170141183460469231731687303715884105728', `long` BIGNUMERIC DEFAULT BIGNUMERIC '123456789012345678901234567890.123456789012345678901234567890', `f` FLOAT64 DEFAULT 1.0000000149011612e-01, `inf` FLOAT64, `tiny` FLOAT64 DEFAULT 5e-324, `t` STRING(9) DEFAULT 'a\'"\\\x0a\x00é', `raw` BYTES(2) DEFAULT b'\x27\x00', `d` DATE DEFAULT DATE '0001-01-01', `clock` TIME DEFAULT TIME '23:59:59.999999', `local` DATETIME DEFAULT DATETIME '9999-12-31 23:59:59.999999', `at` TIMESTAMP DEFAULT TIMESTAMP '2026-03-01 04:15:00.12+00:00', `span` INTERVAL DEFAULT INTERVAL '-1-2 3 -0:0:0.000001' YEAR TO SECOND, `id` STRING DEFAULT 'ffffffff-ffff-ffff-ffff-ffffffffffff', `j` JSON DEFAULT JSON '{"a":["it\'s",1e300]}', `list` ARRAY<NUMERIC(4, 1)> DEFAULT [NUMERIC '0.1'], `none` ARRAY<DATE> DEFAULT [], `r` STRUCT<`a` INT64, `b` ARRAY<STRING>, `c` DATE> DEFAULT STRUCT(NULL AS `a`, ['x'] AS `b`, NULL AS `c`), `items` ARRAY<STRUCT<`a` INT64, `b` FLOAT64>> DEFAULT [STRUCT(1 AS `a`, NULL AS `b`), STRUCT(NULL AS `a`, 1.0000000149011612e-01 AS `b`)], `m` JSON DEFAULT JSON '{"1":"12345678901234567890.0123456789"}') PARTITION BY TIMESTAMP_TRUNC(`at`, HOUR) CLUSTER BY `t`, `i`;

-- create partitioned
CREATE TABLE `landing`.`orders` (`d` DATE, `local` DATETIME) PARTITION BY `d`;

-- create partitioned
CREATE TABLE `landing`.`orders` (`d` DATE, `local` DATETIME) PARTITION BY DATE_TRUNC(`d`, YEAR);

-- create partitioned
CREATE TABLE `landing`.`orders` (`d` DATE, `local` DATETIME) PARTITION BY DATETIME_TRUNC(`local`, DAY);
ALTER TABLE `landing`.`orders` ALTER COLUMN `k` DROP NOT NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `k` SET DATA TYPE BIGNUMERIC(40, 10);
ALTER TABLE `landing`.`orders` ALTER COLUMN `v` DROP NOT NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `v` SET DATA TYPE STRING;
ALTER TABLE `landing`.`orders` ALTER COLUMN `rec` SET DATA TYPE STRUCT<`a` NUMERIC(20, 0), `b` STRING>;
ALTER TABLE `landing`.`orders` ADD COLUMN IF NOT EXISTS `b` BOOL, ADD COLUMN IF NOT EXISTS `i` INT64, ADD COLUMN IF NOT EXISTS `u` NUMERIC(20, 0), ADD COLUMN IF NOT EXISTS `n` NUMERIC(5, 5), ADD COLUMN IF NOT EXISTS `big` BIGNUMERIC(60, 30), ADD COLUMN IF NOT EXISTS `huge` BIGNUMERIC, ADD COLUMN IF NOT EXISTS `long` BIGNUMERIC, ADD COLUMN IF NOT EXISTS `f` FLOAT64, ADD COLUMN IF NOT EXISTS `inf` FLOAT64, ADD COLUMN IF NOT EXISTS `tiny` FLOAT64, ADD COLUMN IF NOT EXISTS `t` STRING(9), ADD COLUMN IF NOT EXISTS `raw` BYTES(2), ADD COLUMN IF NOT EXISTS `d` DATE, ADD COLUMN IF NOT EXISTS `clock` TIME, ADD COLUMN IF NOT EXISTS `local` DATETIME, ADD COLUMN IF NOT EXISTS `at` TIMESTAMP, ADD COLUMN IF NOT EXISTS `span` INTERVAL, ADD COLUMN IF NOT EXISTS `id` STRING, ADD COLUMN IF NOT EXISTS `j` JSON, ADD COLUMN IF NOT EXISTS `list` ARRAY<NUMERIC(4, 1)>, ADD COLUMN IF NOT EXISTS `none` ARRAY<DATE>, ADD COLUMN IF NOT EXISTS `r` STRUCT<`a` INT64, `b` ARRAY<STRING>, `c` DATE>, ADD COLUMN IF NOT EXISTS `items` ARRAY<STRUCT<`a` INT64, `b` FLOAT64>>, ADD COLUMN IF NOT EXISTS `m` JSON;
ALTER TABLE `landing`.`orders` ALTER COLUMN `b` SET DEFAULT FALSE;
UPDATE `landing`.`orders` AS t SET t.`b` = FALSE WHERE t.`b` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `i` SET DEFAULT -9223372036854775808;
UPDATE `landing`.`orders` AS t SET t.`i` = -9223372036854775808 WHERE t.`i` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `u` SET DEFAULT NUMERIC '18446744073709551615';
UPDATE `landing`.`orders` AS t SET t.`u` = NUMERIC '18446744073709551615' WHERE t.`u` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `n` SET DEFAULT NUMERIC '-0.00001';
UPDATE `landing`.`orders` AS t SET t.`n` = NUMERIC '-0.00001' WHERE t.`n` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `big` SET DEFAULT BIGNUMERIC '1.5';
UPDATE `landing`.`orders` AS t SET t.`big` = BIGNUMERIC '1.5' WHERE t.`big` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `huge` SET DEFAULT BIGNUMERIC '-170141183460469231731687303715884105728';
UPDATE `landing`.`orders` AS t SET t.`huge` = BIGNUMERIC '-170141183460469231731687303715884105728' WHERE t.`huge` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `long` SET DEFAULT BIGNUMERIC '123456789012345678901234567890.123456789012345678901234567890';
UPDATE `landing`.`orders` AS t SET t.`long` = BIGNUMERIC '123456789012345678901234567890.123456789012345678901234567890' WHERE t.`long` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `f` SET DEFAULT 1.0000000149011612e-01;
UPDATE `landing`.`orders` AS t SET t.`f` = 1.0000000149011612e-01 WHERE t.`f` IS NULL;
UPDATE `landing`.`orders` AS t SET t.`inf` = CAST('-inf' AS FLOAT64) WHERE t.`inf` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `tiny` SET DEFAULT 5e-324;
UPDATE `landing`.`orders` AS t SET t.`tiny` = 5e-324 WHERE t.`tiny` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `t` SET DEFAULT 'a\'"\\\x0a\x00é';
UPDATE `landing`.`orders` AS t SET t.`t` = 'a\'"\\\x0a\x00é' WHERE t.`t` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `raw` SET DEFAULT b'\x27\x00';
UPDATE `landing`.`orders` AS t SET t.`raw` = b'\x27\x00' WHERE t.`raw` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `d` SET DEFAULT DATE '0001-01-01';
UPDATE `landing`.`orders` AS t SET t.`d` = DATE '0001-01-01' WHERE t.`d` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `clock` SET DEFAULT TIME '23:59:59.999999';
UPDATE `landing`.`orders` AS t SET t.`clock` = TIME '23:59:59.999999' WHERE t.`clock` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `local` SET DEFAULT DATETIME '9999-12-31 23:59:59.999999';
UPDATE `landing`.`orders` AS t SET t.`local` = DATETIME '9999-12-31 23:59:59.999999' WHERE t.`local` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `at` SET DEFAULT TIMESTAMP '2026-03-01 04:15:00.12+00:00';
UPDATE `landing`.`orders` AS t SET t.`at` = TIMESTAMP '2026-03-01 04:15:00.12+00:00' WHERE t.`at` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `span` SET DEFAULT INTERVAL '-1-2 3 -0:0:0.000001' YEAR TO SECOND;
UPDATE `landing`.`orders` AS t SET t.`span` = INTERVAL '-1-2 3 -0:0:0.000001' YEAR TO SECOND WHERE t.`span` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `id` SET DEFAULT 'ffffffff-ffff-ffff-ffff-ffffffffffff';
UPDATE `landing`.`orders` AS t SET t.`id` = 'ffffffff-ffff-ffff-ffff-ffffffffffff' WHERE t.`id` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `j` SET DEFAULT JSON '{"a":["it\'s",1e300]}';
UPDATE `landing`.`orders` AS t SET t.`j` = JSON '{"a":["it\'s",1e300]}' WHERE t.`j` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `list` SET DEFAULT [NUMERIC '0.1'];
UPDATE `landing`.`orders` AS t SET t.`list` = [NUMERIC '0.1'] WHERE IFNULL(ARRAY_LENGTH(t.`list`), 0) = 0;
ALTER TABLE `landing`.`orders` ALTER COLUMN `none` SET DEFAULT [];
UPDATE `landing`.`orders` AS t SET t.`none` = [] WHERE IFNULL(ARRAY_LENGTH(t.`none`), 0) = 0;
ALTER TABLE `landing`.`orders` ALTER COLUMN `r` SET DEFAULT STRUCT(NULL AS `a`, ['x'] AS `b`, NULL AS `c`);
UPDATE `landing`.`orders` AS t SET t.`r` = STRUCT(NULL AS `a`, ['x'] AS `b`, NULL AS `c`) WHERE t.`r` IS NULL;
ALTER TABLE `landing`.`orders` ALTER COLUMN `items` SET DEFAULT [STRUCT(1 AS `a`, NULL AS `b`), STRUCT(NULL AS `a`, 1.0000000149011612e-01 AS `b`)];
UPDATE `landing`.`orders` AS t SET t.`items` = [STRUCT(1 AS `a`, NULL AS `b`), STRUCT(NULL AS `a`, 1.0000000149011612e-01 AS `b`)] WHERE IFNULL(ARRAY_LENGTH(t.`items`), 0) = 0;
ALTER TABLE `landing`.`orders` ALTER COLUMN `m` SET DEFAULT JSON '{"1":"12345678901234567890.0123456789"}';
UPDATE `landing`.`orders` AS t SET t.`m` = JSON '{"1":"12345678901234567890.0123456789"}' WHERE t.`m` IS NULL;

-- convert by hand
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__new__k` STRING;
UPDATE `landing`.`orders` AS t SET t.`__dpone__new__k` = CAST(t.`k` AS STRING) WHERE TRUE;
ALTER TABLE `landing`.`orders` ALTER COLUMN `k` DROP NOT NULL;
ALTER TABLE `landing`.`orders` RENAME COLUMN `k` TO `__dpone__old__k`, RENAME COLUMN `__dpone__new__k` TO `k`;

-- rekey by hand
ALTER TABLE `landing`.`orders` DROP PRIMARY KEY;
ALTER TABLE `landing`.`orders` ADD PRIMARY KEY (`k`, `v`) NOT ENFORCED;

-- swap
CREATE OR REPLACE TABLE `landing`.`old` COPY `landing`.`orders`;
DROP TABLE IF EXISTS `landing`.`new`;

-- convert text to decimal(5,2)
SELECT COUNT(t.`v`), COUNT(CASE WHEN SAFE_CAST(IF(ABS(ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2)) < BIGNUMERIC '1000', ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2), NULL) AS STRING) IS DISTINCT FROM t.`v` THEN 1 END) FROM `landing`.`orders` AS t;
ASSERT NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE CASE WHEN SAFE_CAST(IF(ABS(ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2)) < BIGNUMERIC '1000', ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2), NULL) AS STRING) IS DISTINCT FROM t.`v` THEN 1 END IS NOT NULL) AS 'a value would not come back unchanged from its column\'s conversion';
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__converted_0` NUMERIC(5, 2);
UPDATE `landing`.`orders` AS t SET t.`__dpone__converted_0` = IF(ABS(ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2)) < BIGNUMERIC '1000', ROUND(SAFE_CAST(t.`v` AS NUMERIC), 2), NULL) WHERE TRUE;
ALTER TABLE `landing`.`orders` RENAME COLUMN `v` TO `__dpone__unconverted_0`, RENAME COLUMN `__dpone__converted_0` TO `v`;

-- convert text to bigint
SELECT COUNT(t.`v`), COUNT(CASE WHEN (LENGTH(v)
) IS NOT NULL AND SAFE_CAST((LENGTH(v)
) AS INT64) IS NULL THEN 1 END) FROM `landing`.`orders` AS t;
ASSERT NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE CASE WHEN (LENGTH(v)
) IS NOT NULL AND SAFE_CAST((LENGTH(v)
) AS INT64) IS NULL THEN 1 END IS NOT NULL) AS 'a value would not come back unchanged from its column\'s conversion';
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__converted_0` INT64;
UPDATE `landing`.`orders` AS t SET t.`__dpone__converted_0` = SAFE_CAST((LENGTH(v)
) AS INT64) WHERE TRUE;
ALTER TABLE `landing`.`orders` RENAME COLUMN `v` TO `__dpone__unconverted_0`, RENAME COLUMN `__dpone__converted_0` TO `v`;

-- convert timestamp to timestamptz
SELECT COUNT(t.`v`), COUNT(CASE WHEN DATETIME(TIMESTAMP(t.`v`, 'Europe/Berlin'), 'Europe/Berlin') IS DISTINCT FROM t.`v` THEN 1 END) FROM `landing`.`orders` AS t;
ASSERT NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE CASE WHEN DATETIME(TIMESTAMP(t.`v`, 'Europe/Berlin'), 'Europe/Berlin') IS DISTINCT FROM t.`v` THEN 1 END IS NOT NULL) AS 'a value would not come back unchanged from its column\'s conversion';
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__converted_0` TIMESTAMP;
UPDATE `landing`.`orders` AS t SET t.`__dpone__converted_0` = TIMESTAMP(t.`v`, 'Europe/Berlin') WHERE TRUE;
ALTER TABLE `landing`.`orders` RENAME COLUMN `v` TO `__dpone__unconverted_0`, RENAME COLUMN `__dpone__converted_0` TO `v`;

-- convert bigint to text
SELECT COUNT(CASE WHEN (t.`has` IS NOT NULL AND t.`has` = TRUE) OR (t.`has` IS NULL AND t.`nc` IS NOT NULL) THEN NULL ELSE t.`v` END), COUNT(CASE WHEN (t.`has` IS NOT NULL AND t.`has` = TRUE) OR (t.`has` IS NULL AND t.`nc` IS NOT NULL) THEN NULL ELSE CASE WHEN SAFE_CAST(SAFE_CAST(t.`v` AS STRING) AS INT64) IS DISTINCT FROM t.`v` THEN 1 END END) FROM `landing`.`orders` AS t;
ASSERT NOT EXISTS (SELECT 1 FROM `landing`.`orders` AS t WHERE CASE WHEN (t.`has` IS NOT NULL AND t.`has` = TRUE) OR (t.`has` IS NULL AND t.`nc` IS NOT NULL) THEN NULL ELSE CASE WHEN SAFE_CAST(SAFE_CAST(t.`v` AS STRING) AS INT64) IS DISTINCT FROM t.`v` THEN 1 END END IS NOT NULL) AS 'a value would not come back unchanged from its column\'s conversion';
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__converted_0` STRING;
UPDATE `landing`.`orders` AS t SET t.`__dpone__converted_0` = CASE WHEN (t.`has` IS NOT NULL AND t.`has` = TRUE) OR (t.`has` IS NULL AND t.`nc` IS NOT NULL) THEN t.`nc` ELSE SAFE_CAST(t.`v` AS STRING) END WHERE TRUE;
ALTER TABLE `landing`.`orders` RENAME COLUMN `v` TO `__dpone__unconverted_0`, RENAME COLUMN `__dpone__converted_0` TO `v`;

-- staged values and their literals
CAST(false AS BOOL) = FALSE;
CAST("-9223372036854775808" AS INT64) = -9223372036854775808;
CAST("18446744073709551615" AS NUMERIC) = NUMERIC '18446744073709551615';
CAST("-0.00001" AS NUMERIC) = NUMERIC '-0.00001';
CAST("1.5" AS BIGNUMERIC) = BIGNUMERIC '1.5';
CAST("-170141183460469231731687303715884105728" AS BIGNUMERIC) = BIGNUMERIC '-170141183460469231731687303715884105728';
CAST("123456789012345678901234567890.12345678901234567890123456789" AS BIGNUMERIC) = BIGNUMERIC '123456789012345678901234567890.123456789012345678901234567890';
CAST("0.10000000149011612" AS FLOAT64) = 1.0000000149011612e-01;
CAST("-inf" AS FLOAT64) = CAST('-inf' AS FLOAT64);
CAST("5e-324" AS FLOAT64) = 5e-324;
CAST("a'\"\\\n\u0000é" AS STRING) = 'a\'"\\\x0a\x00é';
CAST("0001-01-01" AS DATE) = DATE '0001-01-01';
CAST("23:59:59.999999" AS TIME) = TIME '23:59:59.999999';
CAST("9999-12-31 23:59:59.999999" AS DATETIME) = DATETIME '9999-12-31 23:59:59.999999';
CAST("2026-03-01 04:15:00.12+00:00" AS TIMESTAMP) = TIMESTAMP '2026-03-01 04:15:00.12+00:00';
CAST("P-1Y-2M3DT0H0M-0.000001S" AS INTERVAL) = INTERVAL '-1-2 3 -0:0:0.000001' YEAR TO SECOND;
CAST("ffffffff-ffff-ffff-ffff-ffffffffffff" AS STRING) = 'ffffffff-ffff-ffff-ffff-ffffffffffff';
CAST("P10000Y0M3660000DT87840000H0M0.000000S" AS INTERVAL) = INTERVAL '10000-0 3660000 87840000:0:0.000000' YEAR TO SECOND;
CAST("P0Y0M0DT-25H-1M-1.500000S" AS INTERVAL) = INTERVAL '0-0 0 -25:1:1.500000' YEAR TO SECOND;
CAST("+inf" AS FLOAT64) = CAST('+inf' AS FLOAT64);
