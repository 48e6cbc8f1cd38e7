-- Any user buys a product, and a few products sell best.
\pick users
\pick products random_zipfian(0, rows(products) - 1, 0.99)
\set id random_uuid_v7()
\set quantity random(1, 3)
\set note CASE WHEN random(1, 10) = 1 THEN random_text(20, 200) END
INSERT INTO orders VALUES (:id, :users_id, :products_sku, :quantity * :products_price::numeric, :note);
