-- append
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL)
SAVE TRANSACTION attempt
-- copied [a eu 1.50 <nil> 1]
SET IDENTITY_INSERT [dbo].[t] ON; INSERT INTO [dbo].[t] ([k], [region], [version], [gone], [serial]) SELECT CAST(s.c0 AS varchar(9)), s.c1, s.c2, s.c3, s.c4 FROM #driftgate_stage AS s WHERE 1 = 1; SET IDENTITY_INSERT [dbo].[t] OFF
DROP TABLE #driftgate_stage
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

-- merge
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL, step integer)
SAVE TRANSACTION attempt
-- copied [c <nil> 3 true <nil> 0]
-- copied [a eu 1.50 <nil> 1 1]
-- copied [b <nil> 2 <nil> 2 2]
DELETE t FROM [dbo].[t] AS t WHERE EXISTS (SELECT 1 FROM #driftgate_stage AS s WHERE s.step = 0 AND t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND 1 = 1)
UPDATE t SET "region" = s.c1, "version" = s.c2, "gone" = s.c3, "serial" = s.c4 FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 1 AND t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND 1 = 1
INSERT INTO [dbo].[t] ([k], [region], [version], [gone], [serial]) SELECT CAST(s.c0 AS varchar(9)), s.c1, s.c2, s.c3, s.c4 FROM #driftgate_stage AS s WHERE s.step = 1 AND NOT EXISTS (SELECT 1 FROM [dbo].[t] AS t WHERE t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2)
UPDATE t SET "version" = s.c2, "gone" = s.c3, "serial" = s.c4 FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 2 AND t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND 1 = 1
INSERT INTO [dbo].[t] ([k], [version], [gone], [serial]) SELECT CAST(s.c0 AS varchar(9)), s.c2, s.c3, s.c4 FROM #driftgate_stage AS s WHERE s.step = 2 AND NOT EXISTS (SELECT 1 FROM [dbo].[t] AS t WHERE t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2)
DROP TABLE #driftgate_stage
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

-- merge by version, with soft deletes
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL, step integer)
SAVE TRANSACTION attempt
-- copied [c <nil> 3 true <nil> 0]
UPDATE t SET "gone" = s.c3, "version" = coalesce(s.c2, t."version") FROM [dbo].[t] AS t, #driftgate_stage AS s WHERE s.step = 0 AND t."k" = CAST(s.c0 AS varchar(9)) AND (CAST(t."k" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(CAST(s.c0 AS varchar(9)) AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND (s.c2 IS NULL OR t."version" IS NULL OR CAST(s.c2 AS decimal(38,9)) >= CAST(t."version" AS decimal(38,9)))
DROP TABLE #driftgate_stage
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

-- replace
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
CREATE TABLE #driftgate_replaced ("region" nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, "gone" bit NULL)
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL)
SAVE TRANSACTION attempt
-- copied [a eu 1.50 <nil> 1]
DELETE t FROM [dbo].[t] AS t WHERE EXISTS (SELECT 1 FROM #driftgate_stage AS s WHERE t."region" = s.c1 AND (CAST(t."region" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(s.c1 AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND (t."gone" = s.c3 OR t."gone" IS NULL AND s.c3 IS NULL)) AND NOT EXISTS (SELECT 1 FROM #driftgate_replaced AS r WHERE t."region" = r."region" AND (CAST(t."region" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 = (CAST(r."region" AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2 AND (t."gone" = r."gone" OR t."gone" IS NULL AND r."gone" IS NULL))
INSERT INTO #driftgate_replaced SELECT s.c1, s.c3 FROM #driftgate_stage AS s GROUP BY s.c1, (CAST(s.c1 AS nvarchar(max)) + N'.') COLLATE Latin1_General_100_BIN2, s.c3
INSERT INTO [dbo].[t] ([k], [region], [version], [gone], [serial]) SELECT CAST(s.c0 AS varchar(9)), s.c1, s.c2, s.c3, s.c4 FROM #driftgate_stage AS s WHERE 1 = 1
DROP TABLE #driftgate_stage
DROP TABLE #driftgate_replaced
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

-- full refresh
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
DELETE FROM [dbo].[t] WITH (TABLOCK)
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL)
SAVE TRANSACTION attempt
-- copied [a eu 1.50 <nil> 1]
INSERT INTO [dbo].[t] ([k], [region], [version], [gone], [serial]) SELECT CAST(s.c0 AS varchar(9)), s.c1, s.c2, s.c3, s.c4 FROM #driftgate_stage AS s WHERE 1 = 1
DROP TABLE #driftgate_stage
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

-- recreate
SET LOCK_TIMEOUT 8000; BEGIN TRANSACTION
DELETE FROM driftgate.positions WHERE table_id = CAST(@p1 AS varchar(900)) AND 1 = 1
CREATE TABLE #driftgate_stage (c0 nvarchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c1 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c2 nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, c3 bit NULL, c4 bigint NULL)
DROP TABLE #driftgate_stage
GRANT SELECT ON [dbo].[it's new] TO [readers]
GRANT UPDATE ON [dbo].[it's new] TO [own]]ers] WITH GRANT OPTION
DENY SELECT ON [dbo].[it's new] ([region]) TO [readers]
SAVE TRANSACTION attempt
IF OBJECT_ID(N'[dbo].[t]') IS NOT NULL SELECT TOP (1) 1 FROM [dbo].[t] WITH (TABLOCK, HOLDLOCK)
EXEC sp_rename N'[dbo].[t]', N'old]', 'OBJECT'
EXEC sp_rename N'[dbo].[it''s new]', N't', 'OBJECT'
UPDATE driftgate.state SET version = version + 1, value = @p2 WHERE id = CAST(@p1 AS varchar(900))
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
INSERT INTO driftgate.state (id, name, version, value) VALUES (@p1, @p2, 1, @p3)
COMMIT

