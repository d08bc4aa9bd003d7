-- One document, whose array mixes objects with other values, and numbers with their texts.
CREATE VIEW ex_parts AS SELECT * FROM (VALUES (
  '{"limit":2,"o":{"k":1},"s":"x","none":null,"a":['
  || '{"i":1,"b":1,"s":"ab","t":["x","y"],"f":true},{"i":2,"b":2.50,"s":"Cd","t":[],"n":null,"f":false},'
  || '{"i":3,"b":"2","s":"","t":["x"]},{"i":4,"b":2e0,"s":"10"},7,null,[{"i":5,"b":1}]]}')) AS t (doc);
