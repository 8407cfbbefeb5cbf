-- The command's own tables, as version 1 stored them. Never edit this file.
CREATE TABLE sursa_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO sursa_versions VALUES ('folder sync', 1);
CREATE TABLE sursa_sync_keys (key_scope TEXT PRIMARY KEY, account TEXT NOT NULL);
INSERT INTO sursa_sync_keys VALUES ('an-earlier-scope', 'an-earlier-scope');
INSERT INTO sursa_sync_keys VALUES ('8fd19df00d011b618a5119d606acf8b4f1ce441efbd5ceae833252cafe9940fa', 'an-earlier-scope');
CREATE TABLE sursa_sync_cards (
	account TEXT NOT NULL, external_id TEXT NOT NULL,
	folder TEXT NOT NULL, prefix TEXT NOT NULL, removing INTEGER NOT NULL,
	PRIMARY KEY (account, external_id)
) WITHOUT ROWID;
INSERT INTO sursa_sync_cards VALUES ('an-earlier-scope', 'docs/gone.md', '/golden/folder', 'docs/', 0);
INSERT INTO sursa_sync_cards VALUES ('an-earlier-scope', 'docs/elsewhere.md', '/another/folder', 'docs/', 0);
INSERT INTO sursa_sync_cards VALUES ('an-earlier-scope', 'other/a.md', '/golden/folder', 'other/', 0);
