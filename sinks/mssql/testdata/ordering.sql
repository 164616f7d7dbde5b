-- merge
SET LOCK_TIMEOUT 5000; BEGIN TRANSACTION
IF OBJECT_ID('driftgate.positions') IS NULL BEGIN CREATE TABLE driftgate.positions (table_id varchar(200) COLLATE Latin1_General_100_BIN2 NOT NULL, note varchar(33) COLLATE Latin1_General_100_BIN2 NOT NULL, source_position varchar(64) COLLATE Latin1_General_100_BIN2 NOT NULL, owed int NOT NULL, PRIMARY KEY (table_id, note)); CREATE INDEX in_order ON driftgate.positions (table_id, source_position) INCLUDE (owed) END
COMMIT
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 bigint NULL, c1 bit NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, step integer)
SAVE TRANSACTION attempt
-- copied [1 <nil> 0000000000000100000000000000000000000000005b7d926800000000000000 0]
-- copied [1 <nil> 0000000000000100000000000000000000000000005b7d926800000000000000 1]
DELETE t FROM [dbo].[t] AS t WHERE EXISTS (SELECT 1 FROM #driftgate_stage AS s WHERE s.step = 0 AND t."id" = s.c0 AND (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL OR CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 >= CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 OR SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10)))
UPDATE t SET "at" = CASE WHEN CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL THEN CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 ELSE SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 1, 64) + SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 22) END FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 0 AND t."id" = s.c0 AND NOT (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL OR CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 >= CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 OR SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10))
UPDATE t SET "gone" = s.c1, "at" = CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 + CASE WHEN CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL THEN '' WHEN SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) THEN SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 65, 22) ELSE SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 22) END FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 1 AND t."id" = s.c0 AND (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL OR CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 >= CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 OR SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10))
INSERT INTO [dbo].[t] ([id], [gone], [at]) SELECT s.c0, s.c1, s.c2 FROM #driftgate_stage AS s WHERE s.step = 1 AND NOT EXISTS (SELECT 1 FROM [dbo].[t] AS t WHERE t."id" = s.c0)
UPDATE t SET "at" = CASE WHEN CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL THEN CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 ELSE SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 1, 64) + SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 22) END FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 1 AND t."id" = s.c0 AND NOT (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL OR CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 >= CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 OR SUBSTRING(CAST(s.c2 AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10))
DELETE FROM driftgate.positions WHERE table_id = CAST(@p1 AS varchar(900)) AND note IN (CAST(@p2 AS varchar(900)))
INSERT INTO driftgate.positions (table_id, note, source_position, owed) VALUES (CAST(@p1 AS varchar(900)), CAST(@p2 AS varchar(900)), CAST(@p3 AS varchar(900)), 0)
DROP TABLE #driftgate_stage
COMMIT

-- truncate
SET LOCK_TIMEOUT 5000; BEGIN TRANSACTION
IF OBJECT_ID('driftgate.positions') IS NULL BEGIN CREATE TABLE driftgate.positions (table_id varchar(200) COLLATE Latin1_General_100_BIN2 NOT NULL, note varchar(33) COLLATE Latin1_General_100_BIN2 NOT NULL, source_position varchar(64) COLLATE Latin1_General_100_BIN2 NOT NULL, owed int NOT NULL, PRIMARY KEY (table_id, note)); CREATE INDEX in_order ON driftgate.positions (table_id, source_position) INCLUDE (owed) END
COMMIT
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
DELETE FROM driftgate.positions WHERE table_id = CAST(@p1 AS varchar(900)) AND SUBSTRING(source_position, 53, 12) < CASE SUBSTRING(source_position, 43, 10) WHEN '5b7d926800' THEN '000000000005' ELSE '000000000000' END
CREATE TABLE #driftgate_stage (c0 bigint NULL, c1 bit NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, step integer)
DELETE t FROM [dbo].[t] AS t WHERE (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NULL OR '0000000000000100000000000000000000000000005b7d926800000000000000' >= CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 OR SUBSTRING('0000000000000100000000000000000000000000005b7d926800000000000000', 43, 10) = SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10))
DELETE FROM driftgate.positions WHERE table_id = CAST(@p1 AS varchar(900)) AND note IN (CAST(@p2 AS varchar(900)))
INSERT INTO driftgate.positions (table_id, note, source_position, owed) VALUES (CAST(@p1 AS varchar(900)), CAST(@p2 AS varchar(900)), CAST(@p3 AS varchar(900)), 0)
DROP TABLE #driftgate_stage
COMMIT

-- sweep, with soft deletes
SET LOCK_TIMEOUT 5000; BEGIN TRANSACTION
IF OBJECT_ID('driftgate.positions') IS NULL BEGIN CREATE TABLE driftgate.positions (table_id varchar(200) COLLATE Latin1_General_100_BIN2 NOT NULL, note varchar(33) COLLATE Latin1_General_100_BIN2 NOT NULL, source_position varchar(64) COLLATE Latin1_General_100_BIN2 NOT NULL, owed int NOT NULL, PRIMARY KEY (table_id, note)); CREATE INDEX in_order ON driftgate.positions (table_id, source_position) INCLUDE (owed) END
COMMIT
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 bigint NULL, c1 bit NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, step integer)
DROP TABLE #driftgate_stage
CREATE TABLE #driftgate_stage (c0 bit NULL, step integer)
-- copied [true 0]
UPDATE t SET "gone" = s.c0 FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE t."gone" IS NULL AND NOT (CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2 IS NOT NULL AND (SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 53, 12) >= CASE SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 43, 10) WHEN '5b7d926800' THEN '000000000005' ELSE 'g' END OR SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 75, 12) >= CASE SUBSTRING(CAST(CASE WHEN LEN(t."at") IN (64, 86) THEN t."at" END AS nvarchar(4000)) COLLATE Latin1_General_100_BIN2, 65, 10) WHEN '5b7d926800' THEN '000000000005' ELSE 'g' END))
DROP TABLE #driftgate_stage
COMMIT

-- delete one of two equal rows
SET LOCK_TIMEOUT 5000; BEGIN TRANSACTION
IF OBJECT_ID('driftgate.positions') IS NULL BEGIN CREATE TABLE driftgate.positions (table_id varchar(200) COLLATE Latin1_General_100_BIN2 NOT NULL, note varchar(33) COLLATE Latin1_General_100_BIN2 NOT NULL, source_position varchar(64) COLLATE Latin1_General_100_BIN2 NOT NULL, owed int NOT NULL, PRIMARY KEY (table_id, note)); CREATE INDEX in_order ON driftgate.positions (table_id, source_position) INCLUDE (owed) END
COMMIT
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 bigint NULL, c1 bit NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, step integer)
SAVE TRANSACTION attempt
-- copied [1 <nil> 0000000000000100000000000000000000000000005b7d926800000000000000 0]
TRUNCATE TABLE #driftgate_stage
-- copied [1 <nil>  0]
DELETE TOP (1) t FROM [dbo].[t] AS t WHERE EXISTS (SELECT 1 FROM #driftgate_stage AS s WHERE t."id" = s.c0 AND (t."gone" = s.c1 OR t."gone" IS NULL AND s.c1 IS NULL) AND coalesce(t."at", '') = s.c2)
DELETE FROM driftgate.positions WHERE table_id = CAST(@p1 AS varchar(900)) AND note IN (CAST(@p2 AS varchar(900)))
INSERT INTO driftgate.positions (table_id, note, source_position, owed) VALUES (CAST(@p1 AS varchar(900)), CAST(@p2 AS varchar(900)), CAST(@p3 AS varchar(900)), 0)
DROP TABLE #driftgate_stage
COMMIT

