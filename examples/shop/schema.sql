-- A small shop. Run it from this directory, where \copy finds users.csv.
CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL, country text);
\copy users FROM 'users.csv' WITH (FORMAT csv, HEADER)
-- More users, whom nobody looks up, give the index a realistic depth.
INSERT INTO users
SELECT id, 'customer.' || left(md5(id::text), 9) || '@example.com' FROM generate_series(1001, 50000) id;

CREATE TABLE products (sku text PRIMARY KEY, price numeric(8, 2) NOT NULL);
INSERT INTO products SELECT to_char(n, 'FM00000'), 1 + n % 200 * 0.25 FROM generate_series(1, 1000) n;

CREATE TABLE orders (
    id uuid PRIMARY KEY,
    user_id int NOT NULL REFERENCES users,
    sku text NOT NULL REFERENCES products,
    total numeric(10, 2) NOT NULL,
    note text
);

CREATE TABLE events (user_id int, kind text, page text, at timestamptz DEFAULT now());
