-- A made-up shop takes 2,000 orders a second for ten seconds. Which products sell, and to how many people?
CREATE TABLE orders (
  customer INT,
  product_id INT,
  quantity INT,
  product AS ARRAY['coffee', 'tea', 'cocoa', 'mug', 'teapot', 'grinder'][product_id],
  price AS ARRAY[12.50, 8.00, 6.75, 9.90, 34.00, 59.00][product_id]
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '2000',
  'number-of-rows' = '20000',
  'fields.customer.min' = '1', 'fields.customer.max' = '5000',
  'fields.product_id.min' = '1', 'fields.product_id.max' = '6',
  'fields.quantity.min' = '1', 'fields.quantity.max' = '4'
);

SELECT product, COUNT(*) AS orders, COUNT(DISTINCT customer) AS customers, SUM(quantity * price) AS revenue
FROM orders
GROUP BY product;
