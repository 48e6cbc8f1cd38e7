CREATE INDEX ON users USING btree (email);
