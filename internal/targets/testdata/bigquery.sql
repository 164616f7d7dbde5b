CREATE TABLE `landing`.`orders` (`id` INT64 NOT NULL, `n` INT64 NOT NULL, `s` STRING(3) NOT NULL, `amount` NUMERIC(4, 2), `status` INT64 NOT NULL, `at` TIMESTAMP, `a_b__c__d949fa0b` INT64, `nested` STRUCT<`x` INT64>); -- metadata_only

ALTER TABLE `landing`.`orders` ALTER COLUMN `s` SET DATA TYPE STRING(9); -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `amount` SET DATA TYPE BIGNUMERIC(30, 10); -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `nested` SET DATA TYPE STRUCT<`x` NUMERIC(20, 0)>; -- metadata_only

ALTER TABLE `landing`.`orders` ALTER COLUMN `n` DROP NOT NULL; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `s` SET DATA TYPE STRING; -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__nc__status` STRING; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `status` DROP NOT NULL; -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `note` STRING; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `note` SET DEFAULT 'it\'s \\\x0a'; -- metadata_only
UPDATE `landing`.`orders` SET `note` = 'it\'s \\\x0a' WHERE `note` IS NULL; -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `paid` BOOL; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `paid` SET DEFAULT CAST('true' AS BOOL); -- metadata_only
UPDATE `landing`.`orders` SET `paid` = CAST('true' AS BOOL) WHERE `paid` IS NULL; -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `since` TIMESTAMP; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `since` SET DEFAULT CAST('2026-01-01 00:00:00+00:00' AS TIMESTAMP); -- metadata_only
UPDATE `landing`.`orders` SET `since` = CAST('2026-01-01 00:00:00+00:00' AS TIMESTAMP) WHERE `since` IS NULL; -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `price` NUMERIC(4, 2); -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `price` SET DEFAULT CAST('1.5' AS NUMERIC); -- metadata_only
UPDATE `landing`.`orders` SET `price` = CAST('1.5' AS NUMERIC) WHERE `price` IS NULL; -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `raw` BYTES; -- metadata_only
ALTER TABLE `landing`.`orders` ALTER COLUMN `raw` SET DEFAULT FROM_BASE64('/wA='); -- metadata_only
UPDATE `landing`.`orders` SET `raw` = FROM_BASE64('/wA=') WHERE `raw` IS NULL; -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `tags` ARRAY<STRING>; -- metadata_only

