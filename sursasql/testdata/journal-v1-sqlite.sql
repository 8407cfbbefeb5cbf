-- A journal as version 1 stored it. Never edit this file.
CREATE TABLE sursa_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO sursa_versions VALUES ('journal', 1);
CREATE TABLE sursa_journal (
	account   TEXT NOT NULL,
	name      TEXT NOT NULL,
	version   BIGINT NOT NULL,
	is_open   BOOLEAN NOT NULL,
	at        BIGINT NOT NULL,
	stored_at BIGINT NOT NULL,
	data      BLOB NOT NULL,
	PRIMARY KEY (account, name));
CREATE INDEX sursa_journal_by_time ON sursa_journal (is_open, at);
INSERT INTO sursa_journal VALUES ('acme', 'applied', 2642542775667524162, FALSE, 946684860000000000, 946684860000000000,
	CAST('{"version":1,"state":"applied","operation":"Cards.CreateText","key":"76231a8d-302b-493e-9893-262d69b33a80","keyed":true,"key_scope":"d8f2299b9e379ae79057852712a8e7e8ac919aff6e40f687c595ddb668ad460f","first_sent":"2000-01-01T00:01:00Z","request":"1:88c085ed0617b526f3d57547b47e15ca532f529a6efe31103da5c2eb89acedcc","reply":{"status":201,"header":{"Content-Type":["YXBwbGljYXRpb24vanNvbg=="],"X-Request-Id":["cmVxX29sZA=="]},"body":"eyJpZCI6ImNhcmRfb2xkIiwidGl0bGUiOiJhIiwic3RhdHVzIjoicmVhZHkifQ=="}}' AS BLOB));
INSERT INTO sursa_journal VALUES ('acme', 'not-applied', 3070475085383862994, FALSE, 946684920000000000, 946684920000000000,
	CAST('{"version":1,"state":"not_applied","operation":"Cards.CreateText","key":"deac2be7-7009-4da6-8c2a-2ee9adea496f","keyed":true,"key_scope":"d8f2299b9e379ae79057852712a8e7e8ac919aff6e40f687c595ddb668ad460f","request":"1:88c085ed0617b526f3d57547b47e15ca532f529a6efe31103da5c2eb89acedcc"}' AS BLOB));
INSERT INTO sursa_journal VALUES ('acme', 'in-doubt', 7319741953386595069, TRUE, 946684980000000000, 946684980000000000,
	CAST('{"version":1,"state":"in_doubt","operation":"Cards.CreateText","key":"475b06f0-9597-47fc-929e-d3e99bd168c1","keyed":true,"key_scope":"d8f2299b9e379ae79057852712a8e7e8ac919aff6e40f687c595ddb668ad460f","first_sent":"2000-01-01T00:03:00Z","request":"1:88c085ed0617b526f3d57547b47e15ca532f529a6efe31103da5c2eb89acedcc"}' AS BLOB));
INSERT INTO sursa_journal VALUES ('acme', 'held', 5967215601042474505, TRUE, 946685040000000000, 946685040000000000,
	CAST('{"version":1,"state":"in_doubt","operation":"Cards.CreateText","key":"7c72d166-4822-49fd-a3f9-ab543797577f","keyed":true,"key_scope":"d8f2299b9e379ae79057852712a8e7e8ac919aff6e40f687c595ddb668ad460f","first_sent":"2000-01-01T00:04:00Z","request":"1:88c085ed0617b526f3d57547b47e15ca532f529a6efe31103da5c2eb89acedcc","holder":"4V5JZF5EIDQ2WDAHJCILHWBAYM"}' AS BLOB));
