\pick users
SELECT id, country FROM users WHERE email = :users_email;
