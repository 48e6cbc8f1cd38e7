COPY events (user_id, kind, page) FROM STDIN WITH (FORMAT csv) \feed events 1000
