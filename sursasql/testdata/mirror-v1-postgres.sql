-- A mirror as version 1 stored it, 2.4 s into the year 2000. Never edit this file.
CREATE TABLE sursa_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL);
CREATE TABLE sursa_mirror_records (
	account TEXT COLLATE "C" NOT NULL, external_id TEXT COLLATE "C" NOT NULL,
	hash TEXT NOT NULL DEFAULT '', revision BIGINT NOT NULL DEFAULT 0, queue BIGINT NOT NULL DEFAULT 0,
	reason TEXT NOT NULL DEFAULT '', due BIGINT NOT NULL DEFAULT 0, failures BIGINT NOT NULL DEFAULT 0,
	card_id TEXT NOT NULL DEFAULT '', key_scope TEXT NOT NULL DEFAULT '', reply TEXT NOT NULL DEFAULT '', doubt_scope TEXT NOT NULL DEFAULT '',
	sending_id BIGINT NOT NULL DEFAULT 0, sending_hash TEXT NOT NULL DEFAULT '', sending_scope TEXT NOT NULL DEFAULT '',
	late_hash TEXT NOT NULL DEFAULT '', late_until BIGINT NOT NULL DEFAULT 0,
	content BYTEA,
	PRIMARY KEY (account, external_id));
CREATE INDEX sursa_mirror_by_queue ON sursa_mirror_records (account, queue, due);
CREATE INDEX sursa_mirror_with_work ON sursa_mirror_records (account) WHERE queue > 0;
CREATE TABLE sursa_mirror_accounts (
	account TEXT COLLATE "C" NOT NULL PRIMARY KEY, holder BIGINT NOT NULL DEFAULT 0, lease_until BIGINT NOT NULL DEFAULT 0,
	blocked_reason TEXT NOT NULL DEFAULT '', blocked_until BIGINT NOT NULL DEFAULT 0, blocked_failures BIGINT NOT NULL DEFAULT 0,
	full_reason TEXT NOT NULL DEFAULT '', full_until BIGINT NOT NULL DEFAULT 0, full_failures BIGINT NOT NULL DEFAULT 0,
	streak BIGINT NOT NULL DEFAULT 0);
CREATE TABLE sursa_mirror_keys (
	account TEXT COLLATE "C" NOT NULL, key_scope TEXT COLLATE "C" NOT NULL, sees TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (account, key_scope, sees));
INSERT INTO sursa_versions VALUES ('mirror', 1);
INSERT INTO sursa_mirror_records VALUES ('acme', 'deleted', 'delete', 7079493053593640869, 3, '', 946684802900000000, 0, 'card_000000004', 'c03d8d0e8d5fdead2080e976b32831b71ba4803e1c1cdfcfed7cc4475eb4eec9', '3bfc269594ef649228e9a74bab00f042,982d9e3eb996f559e633f4d194def376,', '', 0, '', '', '', 0, NULL);
INSERT INTO sursa_mirror_records VALUES ('acme', 'deleted-in-doubt', 'delete', 3503948369740314687, 3, '', 946684822200000000, 0, '', '', '', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', 0, '', '', '2f49a106e309a11864698f0856eb7221', 946684822200000000, NULL);
INSERT INTO sursa_mirror_records VALUES ('acme', 'deleted-late', 'delete', 4705222309701882057, 4, '', 946684821000000000, 0, '', '', '', '', 0, '', '', 'delete', 946684821000000000, NULL);
INSERT INTO sursa_mirror_records VALUES ('acme', 'drifted', '2f49a106e309a11864698f0856eb7221', 8481723476706254943, 0, '', 0, 0, 'card_000000002', 'c03d8d0e8d5fdead2080e976b32831b71ba4803e1c1cdfcfed7cc4475eb4eec9', '3bfc269594ef649228e9a74bab00f042,982d9e3eb996f559e633f4d194def376,', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'edited', '9891df28494cdb90163a1db6f9969158', 657024830733970547, 1, '', 946684802900000000, 0, 'card_000000003', 'c03d8d0e8d5fdead2080e976b32831b71ba4803e1c1cdfcfed7cc4475eb4eec9', '3bfc269594ef649228e9a74bab00f042,982d9e3eb996f559e633f4d194def376,', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v2"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'edited-late', '9891df28494cdb90163a1db6f9969158', 3891283686613406323, 2, '', 946684822100000000, 0, '', '', '', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', 0, '', '', '2f49a106e309a11864698f0856eb7221', 946684822100000000, convert_to('{"body_markdown":"text","title":"v2"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'killed', '9891df28494cdb90163a1db6f9969158', 5010976823502689337, 2, '', 946684802900000000, 0, '', '', '', '', 3002554324614081, '2f49a106e309a11864698f0856eb7221', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', '', 0, convert_to('{"body_markdown":"text","title":"v2"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'new', '2f49a106e309a11864698f0856eb7221', 8410159865902858993, 2, '', 946684802400000000, 0, '', '', '', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'paused', '2f49a106e309a11864698f0856eb7221', 3693322754731812099, 2, '500 test.down: no', 946684803300000000, 1, '', '', '', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'refused', '3610201135c382bd214a351c56e33ec5', 8434807838695619227, -1, '422 validation.failed: request validation failed [body.title: String should have at least 1 character]', 0, 0, '', '', '', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":""}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('acme', 'synced', '04a4b050e80318593b3e7066b2321af9', 8457440912734914889, 0, '', 0, 0, 'card_000000001', 'c03d8d0e8d5fdead2080e976b32831b71ba4803e1c1cdfcfed7cc4475eb4eec9', '3bfc269594ef649228e9a74bab00f042,982d9e3eb996f559e633f4d194def376,2bfd14f43d17fc7cea24e0917a8879b4', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","metadata":{"n":1},"title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('blocked', 'a', '2f49a106e309a11864698f0856eb7221', 8630475453630151123, 2, '401 test.revoked: no', 946684802300000000, 1, '', '', '', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_records VALUES ('full', 'a', '2f49a106e309a11864698f0856eb7221', 2358347718024390899, 2, '402 test.full: no', 946684802300000000, 1, '', '', '', '', 0, '', '', '', 0, convert_to('{"body_markdown":"text","title":"v1"}', 'UTF8'));
INSERT INTO sursa_mirror_accounts VALUES ('acme', 8569602883891698753, 946684812300000000, '', 0, 0, '', 0, 0, 3);
INSERT INTO sursa_mirror_accounts VALUES ('blocked', 2907953391772060019, 0, '401 test.revoked: no', 946684803300000000, 1, '', 0, 0, 0);
INSERT INTO sursa_mirror_accounts VALUES ('full', 1839227560377203503, 0, '', 0, 0, '402 test.full: no', 946684803300000000, 1, 0);
INSERT INTO sursa_mirror_keys VALUES ('acme', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', 'c03d8d0e8d5fdead2080e976b32831b71ba4803e1c1cdfcfed7cc4475eb4eec9');
INSERT INTO sursa_mirror_keys VALUES ('acme', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603', 'efd439fb19b8c5e8e38121d6e35c893642541849fd674eff04da1425bb426603');
