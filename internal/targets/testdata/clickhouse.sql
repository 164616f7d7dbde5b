CREATE TABLE IF NOT EXISTS `landing`.`orders` (`id` Int16, `n` Int32, `s` String, `amount` Nullable(Decimal(4, 2)), `status` Int32, `at` Nullable(DateTime64(3, 'UTC')), `a\`b]"c\\` Nullable(Int32), `nested` Tuple(`x` Nullable(Int32)), `__dpone__row_version` UInt64 MATERIALIZED toUnixTimestamp64Micro(now64(6)), `__dpone__row_deleted` UInt8 MATERIALIZED 0) ENGINE = ReplacingMergeTree(`__dpone__row_version`, `__dpone__row_deleted`) ORDER BY (`id`) SETTINGS non_replicated_deduplication_window = 1000; -- metadata_only

ALTER TABLE `landing`.`orders` MODIFY COLUMN `n` Int64; -- low_lock
ALTER TABLE `landing`.`orders` MODIFY COLUMN `amount` Nullable(Decimal(30, 10)); -- low_lock
ALTER TABLE `landing`.`orders` MODIFY COLUMN `at` Nullable(DateTime64(6, 'UTC')); -- low_lock
ALTER TABLE `landing`.`orders` MODIFY COLUMN `nested` Tuple(`x` Nullable(Decimal(20, 0))); -- low_lock

ALTER TABLE `landing`.`orders` MODIFY COLUMN `n` Nullable(Int64); -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `__dpone__nc__status` Nullable(String); -- metadata_only
ALTER TABLE `landing`.`orders` MODIFY COLUMN `status` Nullable(Int32); -- low_lock
ALTER TABLE `landing`.`orders` ADD COLUMN `note` Nullable(String) DEFAULT 'it\'s \\\x0a'; -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `paid` Bool DEFAULT CAST('true', 'Bool'); -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `since` Nullable(DateTime64(6, 'UTC')) DEFAULT CAST('2026-01-01 00:00:00', 'DateTime64(6, \'UTC\')'); -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `price` Nullable(Decimal(4, 2)) DEFAULT CAST('1.5', 'Decimal(4, 2)'); -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `raw` Nullable(String) DEFAULT unhex('ff00'); -- metadata_only
ALTER TABLE `landing`.`orders` ADD COLUMN `tags` Array(Nullable(String)) DEFAULT CAST(array('a'), 'Array(Nullable(String))'); -- metadata_only

