-- Model-written cases for the documented scalar functions and the edges that `functions` and `types` leave out.

-- case: concat
-- uses: ex_strings
SELECT id, CONCAT(s, '/', p) AS a, s || p AS b, CONCAT(s) AS c FROM ex_strings;

-- case: left_and_right
-- uses: ex_strings
SELECT id, LEFT(s, n) AS a, RIGHT(s, n) AS b, LEFT(s, -1) AS c, RIGHT(s, -1) AS d, RIGHT(s, 0) AS e FROM ex_strings;

-- case: locate_and_position
-- uses: ex_strings
SELECT id, LOCATE(p, s) AS a, LOCATE(p, s, 3) AS b, POSITION(p IN s) AS c, LOCATE('', s, 3) AS d, LOCATE(p, s, 0) AS e,
       LOCATE(p, s, 99) AS f
FROM ex_strings;

-- case: instr
-- uses: ex_strings
SELECT id, INSTR(s, p) AS a, INSTR(s, 'a') AS b FROM ex_strings;

-- case: substring_negative_arguments
-- uses: ex_strings
SELECT id, SUBSTRING(s, 2, n - 3) AS a, SUBSTRING(s, -50) AS b, SUBSTRING(s, -50, 48) AS c, SUBSTRING(s, n - 3, 2) AS d FROM ex_strings;

-- case: overlay_edges
-- uses: ex_strings
SELECT id, OVERLAY(s PLACING 'Z' FROM 0) AS a, OVERLAY(s PLACING 'Z' FROM 30) AS b, OVERLAY(s PLACING 'Z' FROM 2 FOR 0) AS c,
       OVERLAY(s PLACING 'Z' FROM 2 FOR 99) AS d, OVERLAY(s PLACING 'Z' FROM 4 FOR -1) AS e, OVERLAY(s PLACING 'YZ' FROM 3) AS f
FROM ex_strings;

-- case: pad_edges
-- uses: ex_strings
SELECT id, LPAD(s, -1, '*') AS a, RPAD(s, 0, '*') AS b, LPAD(s, 9, 'xyz') AS c, LPAD(s, 2, '') AS d, REPEAT(s, -1) AS e FROM ex_strings;

-- case: trim_several_characters
-- uses: ex_strings
SELECT id, TRIM(BOTH 'ab' FROM s) AS a, TRIM(LEADING p FROM s) AS b, TRIM(TRAILING FROM s) AS c, TRIM('' FROM s) AS d FROM ex_strings;

-- case: replace_empty_text
-- uses: ex_strings
SELECT id, REPLACE(s, '', '-') AS a, REPLACE(s, p, '') AS b, REPLACE(s, 'xx', 'x') AS c FROM ex_strings;

-- case: split_index_edges
-- uses: ex_strings
SELECT id, SPLIT_INDEX(s, ',', n) AS a, SPLIT_INDEX(s, ',', 2) AS b, SPLIT_INDEX(s, ',', -1) AS c, SPLIT_INDEX(s, 'an', 2) AS d,
       SPLIT_INDEX(s, '', 0) AS e, SPLIT_INDEX(s, ' ', 4) AS f, SPLIT_INDEX(s, ',', 0) AS g
FROM ex_strings;

-- case: split_index_by_code
-- uses: ex_strings
SELECT id, SPLIT_INDEX(s, 44, 1) AS a FROM ex_strings;

-- case: str_to_map_takes_patterns
SELECT STR_TO_MAP(s, '[;|]', '\s*=\s*') AS a, STR_TO_MAP(s) AS b
FROM (VALUES (CAST('a = 1;b=2|c=x=y' AS STRING)), (''), ('a=,=b,,c=1,,'), (',a=1')) AS t (s);

-- case: translate_edges
-- uses: ex_unicode
SELECT id, TRANSLATE(s, 'iié東', '12e') AS a, TRANSLATE(s, '', 'x') AS b, TRANSLATE(s, p, CAST(NULL AS STRING)) AS c,
       TRANSLATE(s, CAST(NULL AS STRING), 'x') AS d
FROM ex_unicode;

-- case: ascii_and_chr_edges
-- uses: ex_unicode
SELECT id, ASCII(s) AS a, CHR(id - 3) AS b, CHR(320 + id) AS c, CHR(230 + id) AS d FROM ex_unicode;

-- case: special_case_mapping
SELECT UPPER(s) AS up, LOWER(s) AS down, INITCAP(s) AS title, CHAR_LENGTH(s) AS len, REVERSE(s) AS backwards
FROM (VALUES (CAST('Straße ﬁn' AS STRING)), ('ΟΔΟΣ ΣΑΣ'), ('İstanbul ıi'), ('éa_b 1c'), ('a😀b')) AS t (s);

-- case: elt
-- uses: ex_strings
SELECT id, ELT(n, s, p, 'third') AS a FROM ex_strings;

-- case: printf
-- uses: ex_orders
SELECT id, PRINTF('%s x%d', item, qty) AS a, PRINTF('%5d|%-5d|%05d|%+d|%x|%,d', id, id, id, id, id * 99, id * 123456) AS b,
       PRINTF('%.2f|%8.3f|%e|%10s|%-6.2s|%S|%%|%b', id / 8e0, id * -1.5e0, id * 1234.5e0, item, item, item, paid) AS c,
       PRINTF('%2$s %1$s', id, item) AS d, PRINTF('%d', item) AS e, PRINTF('%s %s', id) AS f
FROM ex_orders;

-- case: starts_with_bytes
-- uses: ex_strings
SELECT id, STARTSWITH(CAST(s AS BYTES), x'61') AS a, ENDSWITH(CAST(s AS BYTES), CAST(p AS BYTES)) AS b FROM ex_strings;

-- case: like_shapes
-- uses: ex_strings
SELECT id, s LIKE 'ban%' AS a, s LIKE '%na' AS b, s LIKE '%a%a%' AS c, s LIKE '_b_' AS d, s LIKE '%' AS f,
       s LIKE '%' || p || '%' AS g, s LIKE 'a.c' AS h, s LIKE '%n_' AS i, s LIKE 'b%an%ana' AS j
FROM ex_strings;

-- case: like_backslash
SELECT s, s LIKE 'a\_b' AS a, s LIKE 'a\%' AS b, s LIKE 'a\\b' AS c FROM (VALUES (CAST('a_b' AS STRING)), ('a\xb'), ('a%'), ('a\b'), ('a\\b')) AS t (s);

-- case: similar_to_shapes
-- uses: ex_strings
SELECT id, s SIMILAR TO 'b(an){2}a' AS a, s SIMILAR TO '[[:ALPHA:]]+' AS b, s SIMILAR TO '[^a]%' AS c, s SIMILAR TO 'a.c|tail' AS d,
       s SIMILAR TO '%!-42%' ESCAPE '!' AS e
FROM ex_strings;

-- case: regexp_replace_references
-- uses: ex_logs
SELECT id, REGEXP_REPLACE(line, '(\w+)=(\w+)', '$2:$1') AS a, REGEXP_REPLACE(line, '\d', '\$') AS b, REGEXP_REPLACE(line, 'x*', '-') AS c FROM ex_logs;

-- case: invalid_regexp
-- uses: ex_logs
SELECT id, REGEXP(line, '(') AS a, REGEXP_EXTRACT(line, '(', 1) AS b, REGEXP_REPLACE(line, '(', '') AS c, REGEXP_COUNT(line, '(') AS d,
       REGEXP_INSTR(line, '(') AS e, REGEXP_SUBSTR(line, '(') AS f, REGEXP_EXTRACT_ALL(line, '(') AS g, REGEXP_EXTRACT(line, '(a)', 2) AS h
FROM ex_logs WHERE id < 3;

-- case: regexp_extract_all_groups
-- uses: ex_logs
SELECT id, REGEXP_EXTRACT_ALL(line, '(\d)(\d)?') AS a, REGEXP_EXTRACT_ALL(line, '(\d)(\d)?', 2) AS b, REGEXP_EXTRACT_ALL(line, '\d+', 0) AS c,
       REGEXP_EXTRACT_ALL(line, '\d+') AS d, REGEXP_COUNT(line, '') AS e
FROM ex_logs;

-- case: regexp_java_syntax
-- uses: ex_unicode
SELECT id, REGEXP(s, '^\p{Alpha}+$') AS a, REGEXP(s, '\p{IsHan}') AS b, REGEXP(s, '[\u3040-\u309f]') AS c, REGEXP_EXTRACT(s, '(?<word>\w+)', 1) AS d,
       REGEXP(s, '\p{L}\p{Punct}?\p{Space}') AS e, REGEXP_REPLACE(s, '[a-z&&[^c]]', '_') AS f, REGEXP(s, '\Qc.\E') AS g, REGEXP(s, '[\w-.]i') AS h,
       REGEXP(s, '\p{InHiragana}') AS i
FROM ex_unicode;

-- case: md5_and_sha1
-- uses: ex_strings
SELECT id, MD5(s) AS a, SHA1(s) AS b, SHA2(s, 224) AS c FROM ex_strings WHERE id < 5;

-- case: unhex_edges
SELECT s, UNHEX(s) AS a FROM (VALUES (CAST('4a4B' AS STRING)), ('146'), ('1'), ('zz'), ('z41'), ('')) AS t (s);

-- case: character_sets
-- uses: ex_unicode
SELECT id, ENCODE(s, 'ISO-8859-1') AS a, ENCODE(s, 'US-ASCII') AS b, ENCODE(p, 'UTF-16') AS c, ENCODE(p, 'utf-16le') AS d,
       DECODE(ENCODE(s, 'UTF-16'), 'UTF-16') AS e, DECODE(CAST(p AS BYTES), 'ISO-8859-1') AS f, DECODE(CAST(p AS BYTES), 'US-ASCII') AS g
FROM ex_unicode;

-- case: url_edges
SELECT u, PARSE_URL(u, 'HOST') AS host, PARSE_URL(u, 'PATH') AS path, PARSE_URL(u, 'QUERY', 'a') AS a, PARSE_URL(u, 'PROTOCOL') AS scheme,
       PARSE_URL(u, 'AUTHORITY') AS authority, PARSE_URL(u, 'host') AS lower_case, PARSE_URL(u, 'REF') AS fragment, URL_DECODE(u) AS decoded
FROM (VALUES (CAST('HTTP://[::1]:80/x?a=%41#' AS STRING)), ('file:///tmp/a'), ('s3://bucket/key'), ('http://h:port/'), ('http://h?ba=1&a'),
  ('www.example.com/%e6'), (' https://h/%4 ')) AS t (u);

-- case: more_trigonometry
-- uses: ex_floats
SELECT id, SINH(e) AS a, COSH(e) AS b, COT(e + 0.25) AS c, DEGREES(e) AS f, RADIANS(d) AS g, PI() * id AS h, E() * id AS i FROM ex_floats;

-- case: math_on_decimals
-- uses: ex_decimals
SELECT id, FLOOR(a) AS f, CEIL(a) AS c, FLOOR(w) AS fw, SQRT(ABS(a)) AS root, POWER(b, 2) AS square, SIGN(b) AS sign_, ABS(w) AS size_ FROM ex_decimals;

-- case: truncate
-- uses: ex_decimals
SELECT id, TRUNCATE(a) AS a0, TRUNCATE(a, 1) AS a1, TRUNCATE(a, -1) AS tens, TRUNCATE(b, 5) AS b5, TRUNCATE(CAST(a AS DOUBLE), 1) AS d1,
       TRUNCATE(CAST(a AS DOUBLE)) AS d0
FROM ex_decimals;

-- case: round_by_column
-- uses: ex_decimals
SELECT id, ROUND(CAST(b AS DOUBLE), id - 3) AS a, ROUND(n * 155, 1 - id) AS b, ROUND(1.005e0 * id, 2) AS c FROM ex_decimals;

-- case: decimal_remainder
-- uses: ex_decimals
SELECT id, MOD(a, b) AS ab, a % 3 AS a3, MOD(n, 1.5) AS n15, MOD(w, 0.7) AS w7 FROM ex_decimals;

-- case: narrow_integer_arithmetic
-- uses: ex_ints
SET 'table.exec.overflow' = 'wrap';
SELECT id, t * t AS a, t * s AS b, s - i AS c, i * i AS d, b * b AS e, ABS(t) AS f, ABS(i) AS g, b / 7 AS h, b % -7 AS j, b / 4294967296 AS l FROM ex_ints;

-- case: float_division_by_zero
-- uses: ex_floats
SELECT id, d / e AS a, d / 0e0 AS b, SIGN(SQRT(d)) AS c, CAST(SQRT(d) AS INT) AS f, CAST(d * 1e300 AS BIGINT) AS h,
       CAST(d AS TINYINT) AS i, CAST(d AS SMALLINT) AS j
FROM ex_floats;

-- case: seeded_random_numbers
SELECT RAND(7) AS a, RAND_INTEGER(7, 100) AS b, RAND_INTEGER(42, 64) AS c;

-- case: random_values_are_in_range
-- uses: ex_bools
SELECT id, RAND() < 1 AS a, RAND_INTEGER(id) < id AS b, CHAR_LENGTH(UUID()) AS c, SUBSTRING(UUID(), 15, 1) AS version FROM ex_bools;

-- case: greatest_and_least
-- uses: ex_orders
SELECT id, GREATEST(id, qty, 3) AS a, LEAST(qty, price) AS b, GREATEST(customer, item) AS c, LEAST(placed, TIMESTAMP '2024-03-02 00:00:00.000') AS d FROM ex_orders;

-- case: in_list_shapes
-- uses: ex_orders
SELECT id, price IN (12, 4.5) AS a, item IN ('mug', 'coffee', 'x') AS b, id IN (qty, 3) AS c, qty IN (2e0, 5) AS d,
       CAST(placed AS DATE) IN (DATE '2024-03-01', DATE '2024-02-29') AS e, paid IN (TRUE) AS f
FROM ex_orders;

-- case: null_predicates
-- uses: ex_orders
SELECT id, IS_DECIMAL(CAST(price AS STRING)) AS a, IS_DIGIT(CAST(qty AS STRING)) AS b, IS_ALPHA(item) AS c, IS_DIGIT(note) AS d, IS_DECIMAL(note) AS e FROM ex_orders;

-- case: typeof
-- uses: ex_orders
SELECT TYPEOF(price * 2) AS b, TYPEOF('abc') AS c, TYPEOF(placed) AS d, TYPEOF(ARRAY[1, 2]) AS e, TYPEOF(item || 'x') AS f,
       TYPEOF(COALESCE(qty, 0)) AS g, TYPEOF('a' || 'bc') AS h, TYPEOF(MAP['k', qty]) AS i, TYPEOF(ROW(id, 1)) AS j, TYPEOF(UPPER('a')) AS k,
       TYPEOF(1.5 + 1) AS l, TYPEOF(NULL) AS m, TYPEOF(id > 1) AS n, TYPEOF(CHAR_LENGTH('a'), TRUE) AS o
FROM ex_orders WHERE id = 1;

-- case: cast_decimal_to_other_numbers
-- uses: ex_decimals
SELECT id, CAST(a AS INT) AS i, CAST(z AS BIGINT) AS wrapped, CAST(w AS DOUBLE) AS d, CAST(b AS FLOAT) AS f, CAST(w AS STRING) AS s FROM ex_decimals;

-- case: cast_numbers_and_booleans
-- uses: ex_ints
SELECT id, CAST(i AS BOOLEAN) AS a, CAST(i > 0 AS DECIMAL(3, 1)) AS b, CAST(i > 0 AS DOUBLE) AS c, CAST(i AS FLOAT) AS d, CAST(b AS DECIMAL(12, 2)) AS e,
       CAST(i > 0 AS CHAR(6)) AS f
FROM ex_ints;

-- case: try_cast_odd_numbers
SELECT s, TRY_CAST(s AS INT) AS i, TRY_CAST(s AS DOUBLE) AS d, TRY_CAST(s AS DECIMAL(10, 3)) AS n
FROM (VALUES (CAST('.5' AS STRING)), ('5.'), ('-'), ('1.2.3'), ('1E-2'), ('NaN'), ('-Infinity'), ('inf'), ('0.0005'), ('--1'),
  ('1e400'), ('00000000000000000000000000000000000000000012')) AS t (s);

-- case: try_cast_odd_times
SELECT s, TRY_CAST(s AS DATE) AS d, TRY_CAST(s AS TIMESTAMP(3)) AS ts
FROM (VALUES (CAST('2023-02-30' AS STRING)), ('2024'), ('2024-02'), ('2024-02-29 13:45'), ('2024-02-29 1:2:3'), (' 2024-02-29'),
  ('2024-02-29 13:45:30.'), ('2024-02-29 13:45:30.1234567891'), ('2024-02-29 13:45:30Z'), ('24-02-29'), ('2024-02-29 '), ('2024-02-29 13:45:60'),
  ('2024-02-29 13'), ('20240229')) AS t (s);

-- case: try_cast_nested
SELECT TRY_CAST(xs AS ARRAY<INT>) AS a, TRY_CAST(ROW(xs[1], 1) AS ROW<x INT, y STRING>) AS b, CAST(MAP[xs[1], 1] AS MAP<STRING, DOUBLE>) AS c
FROM (VALUES (ARRAY['1', '2']), (ARRAY['x', '3']), (ARRAY['4', 'y'])) AS t (xs);

-- case: intervals_as_text
-- uses: ex_times
SELECT id, CAST(INTERVAL '1 02:03:04.5' DAY TO SECOND AS STRING) AS a, CAST(INTERVAL '-14' MONTH AS STRING) AS b, CAST(INTERVAL '1' HOUR * n AS STRING) AS c
FROM ex_times;

-- case: interval_arithmetic
-- uses: ex_times
SELECT id, ts + n * INTERVAL '1' DAY AS a, d + INTERVAL '1' MONTH * n AS b, ts + (INTERVAL '1' HOUR + INTERVAL '30' MINUTE) AS c, ts + -INTERVAL '1' DAY AS e,
       INTERVAL '1' HOUR * n > INTERVAL '90' MINUTE AS f
FROM ex_times;

-- case: hours_added_to_a_date
-- uses: ex_times
SELECT id, d + INTERVAL '25' HOUR AS a, d - INTERVAL '1' HOUR AS b, TIMESTAMPADD(HOUR, 25, d) AS c, TIMESTAMPADD(QUARTER, n, d) AS e,
       TIMESTAMPADD(MINUTE, 90, t) AS f
FROM ex_times;

-- case: timestampdiff_timestamps
-- uses: ex_times
SELECT id, TIMESTAMPDIFF(SECOND, ts, x) AS s, TIMESTAMPDIFF(MINUTE, ts, x) AS mi, TIMESTAMPDIFF(DAY, ts, x) AS dd, TIMESTAMPDIFF(MONTH, ts, x) AS mo,
       TIMESTAMPDIFF(QUARTER, ts, x) AS q, TIMESTAMPDIFF(YEAR, ts, x) AS y
FROM (SELECT *, TIMESTAMP '2024-03-09 09:00:00.500' AS x FROM ex_times WHERE id <> 6);

-- case: timestampdiff_month_ends
SELECT a, b, TIMESTAMPDIFF(MONTH, a, b) AS forth, TIMESTAMPDIFF(MONTH, b, a) AS back
FROM (VALUES (DATE '2023-01-31', DATE '2023-02-28'), (DATE '2023-02-28', DATE '2023-03-27'), (DATE '2024-02-29', DATE '2025-02-28'),
  (DATE '2023-03-31', DATE '2023-04-29')) AS t (a, b);

-- case: extract_rare_units
-- uses: ex_times
SELECT id, EXTRACT(DOW FROM d) AS a, EXTRACT(ISODOW FROM d) AS b, EXTRACT(DOY FROM ts) AS c, EXTRACT(ISOYEAR FROM d) AS e, EXTRACT(DECADE FROM d) AS f,
       EXTRACT(CENTURY FROM d) AS g, EXTRACT(MILLENNIUM FROM d) AS h, EXTRACT(WEEK FROM ts) AS i, EXTRACT(EPOCH FROM d) AS j, EXTRACT(HOUR FROM d) AS k
FROM ex_times;

-- case: extract_from_intervals
SELECT EXTRACT(DAY FROM INTERVAL '3 04:05:06' DAY TO SECOND) AS a, EXTRACT(HOUR FROM INTERVAL '3 04:05:06' DAY TO SECOND) AS b,
       EXTRACT(SECOND FROM INTERVAL '3 04:05:06' DAY TO SECOND) AS c, EXTRACT(YEAR FROM INTERVAL '2-10' YEAR TO MONTH) AS d,
       EXTRACT(MONTH FROM INTERVAL '2-10' YEAR TO MONTH) AS e, EXTRACT(QUARTER FROM INTERVAL '2-10' YEAR TO MONTH) AS f;

-- case: floor_timestamp
-- uses: ex_times
SELECT id, FLOOR(ts TO SECOND) AS s, FLOOR(ts TO HOUR) AS h, FLOOR(ts TO DAY) AS dd, FLOOR(ts TO WEEK) AS w, FLOOR(ts TO MONTH) AS mo, FLOOR(ts TO YEAR) AS y,
       FLOOR(t TO HOUR) AS th, FLOOR(ts9 TO MILLISECOND) AS ms
FROM ex_times;

-- case: ceil_to_long_units
-- uses: ex_times
SELECT id, CEIL(d TO WEEK) AS w, CEIL(d TO QUARTER) AS q, FLOOR(d TO DECADE) AS a, FLOOR(d TO CENTURY) AS b,
       CEIL(d TO MILLENNIUM) AS c
FROM ex_times;

-- case: overlaps
-- uses: ex_times
SELECT id, (d, INTERVAL '2' DAY) OVERLAPS (DATE '2024-03-02', DATE '2024-12-30') AS a, (t, INTERVAL '1' HOUR) OVERLAPS (TIME '14:00:00', TIME '10:00:00') AS b,
       (ts, ts) OVERLAPS (TIMESTAMP '2023-01-31 00:00:00.000', INTERVAL '1' YEAR) AS c
FROM ex_times;

-- case: date_format_rare_letters
-- uses: ex_times
SELECT id, DATE_FORMAT(ts, 'G uuuu y yyy Q QQQ QQQQ') AS a, DATE_FORMAT(ts, 'YYYY-ww W e E') AS b, DATE_FORMAT(ts, 'k K h m s S SS') AS c,
       DATE_FORMAT(ts9, 'A n N') AS e, DATE_FORMAT(ts, 'MMMMM EEEEE L DDD [HH] '''' ''o''''clock''') AS f
FROM ex_times;

-- case: date_format_zones
-- uses: ex_epochs
SET 'table.local-time-zone' = 'America/New_York';
SELECT id, FROM_UNIXTIME(sec, 'HH Z X XX XXX z') AS a, FROM_UNIXTIME(sec, 'u S yyy') AS b FROM ex_epochs WHERE id <> 6;

-- case: date_format_by_column
SELECT DATE_FORMAT(TIMESTAMP '2024-02-29 13:45:30.123', f) AS a
FROM (VALUES (CAST('yyyy' AS STRING)), ('ss.SSS'), (''), ('yyyy'), (CAST(NULL AS STRING))) AS t (f);

-- case: to_timestamp_edges
SELECT s, f, TO_TIMESTAMP(s, f) AS ts
FROM (VALUES
  (CAST('2023-02-30' AS STRING), CAST('yyyy-MM-dd' AS STRING)), ('13:45', 'HH:mm'), ('24-2-9 1:05 PM', 'yy-M-d h:mm a'),
  ('2024-02-29 13:45:30.5', 'yyyy-MM-dd HH:mm:ss'), ('2024-02-29 13:45:30', 'yyyy-MM-dd HH:mm:ss.SSS'), ('2024-02-29 13:45:30.12', 'yyyy-MM-dd HH:mm:ss.SSS'),
  ('2024-02-29T13:45:30+09:00', 'yyyy-MM-dd''T''HH:mm:ssXXX'), ('Thu, 29 February 2024', 'EEE, dd MMMM yyyy'), ('2024-02', 'yyyy-MM'),
  ('2024-060', 'yyyy-DDD'), ('20240229134530123', 'yyyyMMddHHmmssSSS'),
  ('2024-02-29', 'yyyy-MM-dd[ HH:mm]'), ('2024-2-9', 'yyyy-MM-dd'), ('2024-02-29 13:45:30.123456', 'yyyy-MM-dd HH:mm:ss.SSSSSS'),
  ('2024-02-29 25:00', 'yyyy-MM-dd HH:mm'), ('2024-02-29 13:45:30', 'yyyy/MM/dd')) AS t (s, f);

-- case: to_timestamp_of_text
-- uses: ex_timetext
SELECT s, TO_TIMESTAMP(s) AS a, UNIX_TIMESTAMP(s) AS b, DATE_FORMAT(s, 'yyyy/MM/dd') AS c, CONVERT_TZ(s, 'UTC', 'Asia/Tokyo') AS d FROM ex_timetext;

-- case: to_date_of_text
-- uses: ex_timetext
SELECT s, TO_DATE(s) AS a FROM ex_timetext;

-- case: to_timestamp_ltz_of_text
-- uses: ex_walltimes
SET 'table.local-time-zone' = 'Asia/Tokyo';
SELECT id, TO_TIMESTAMP_LTZ(s) AS a, TO_TIMESTAMP_LTZ(s, 'yyyy-MM-dd HH:mm:ss') AS b, TO_TIMESTAMP_LTZ(s, 'yyyy-MM-dd HH:mm:ss', 'America/New_York') AS c
FROM ex_walltimes;

-- case: to_timestamp_ltz_range
SELECT n, TO_TIMESTAMP_LTZ(n, 0) AS a, TO_TIMESTAMP_LTZ(n, 3) AS b, TO_TIMESTAMP_LTZ(CAST(n AS DECIMAL(20, 0)) + 0.5, 3) AS c
FROM (VALUES (CAST(1 AS BIGINT)), (253402300799), (253402300800), (9000000000000000)) AS t (n);

-- case: local_time_zone_arithmetic
-- uses: ex_epochs
SET 'table.local-time-zone' = 'America/New_York';
SELECT id, x + INTERVAL '1' DAY AS a, CAST(x AS TIME) AS t, CAST(CAST(x AS DATE) AS TIMESTAMP_LTZ(3)) AS midnight,
       UNIX_TIMESTAMP(CAST(x AS STRING)) AS seconds_
FROM (SELECT id, TO_TIMESTAMP_LTZ(ms, 3) AS x FROM ex_epochs WHERE id IN (2, 3, 4));

-- case: array_sets
-- uses: ex_arrays
SELECT id, ARRAY_DISTINCT(xs) AS a, ARRAY_UNION(xs, ys) AS b, ARRAY_EXCEPT(xs, ys) AS c, ARRAY_INTERSECT(xs, ys) AS d, ARRAY_INTERSECT(xs, xs) AS e FROM ex_arrays;

-- case: arrays_and_null_elements
-- uses: ex_arrays
SELECT id, ARRAY_CONTAINS(xs, CAST(NULL AS INT)) AS a, ARRAY_POSITION(xs, CAST(NULL AS INT)) AS b, ARRAY_REMOVE(xs, CAST(NULL AS INT)) AS c,
       ARRAY_SORT(xs, TRUE, FALSE) AS d, ARRAY_SORT(xs, FALSE, TRUE) AS e, ARRAY_PREPEND(xs, n) AS f, ARRAY_JOIN(ws, '-', CAST(NULL AS STRING)) AS g
FROM ex_arrays;

-- case: array_slice_edges
-- uses: ex_arrays
SELECT id, ARRAY_SLICE(xs, 0) AS a, ARRAY_SLICE(xs, 0, 0) AS b, ARRAY_SLICE(xs, 3, 1) AS c, ARRAY_SLICE(xs, -9, 9) AS d, ARRAY_SLICE(xs, n) AS e,
       ARRAY_SLICE(xs, 1, -9) AS f
FROM ex_arrays;

-- case: element
-- uses: ex_arrays
SELECT id, ELEMENT(xs) AS a FROM ex_arrays WHERE id IN (3, 4, 6);

-- case: element_of_several_fails
-- uses: ex_arrays
-- fails: ELEMENT
SELECT id, ELEMENT(xs) AS a FROM ex_arrays;

-- case: map_parts
-- uses: ex_maps
SELECT id, ARRAY_SORT(MAP_KEYS(m)) AS a, ARRAY_SORT(MAP_VALUES(m)) AS b, MAP_ENTRIES(MAP[id, k]) AS c, MAP['x', 1, 'x', id] AS d
FROM ex_maps;

-- case: nested_equality
-- uses: ex_arrays
SELECT id, xs = ARRAY[3, 1, 2] AS a, xs <> ys AS b, xs = xs AS c, COALESCE(xs, ys) AS e,
       CASE WHEN n > 1 THEN ROW(id, ws) END AS f
FROM ex_arrays;

-- case: json_quote_and_unquote
SELECT s, JSON_QUOTE(s) AS a, JSON_UNQUOTE(s) AS b, JSON_UNQUOTE(JSON_QUOTE(s)) AS c
FROM (VALUES (CAST('plain' AS STRING)), ('"a\tb\u00e9"'), ('"open'), ('a/b\c'), ('[1, 2]'), ('é東'), (''), ('"\x"')) AS t (s);

-- case: json_nested_constructors
-- uses: ex_orders
SELECT id, JSON_OBJECT('z' VALUE JSON_ARRAY(id, JSON_OBJECT('q' VALUE qty)), 'a' VALUE note ABSENT ON NULL) AS a, JSON_OBJECT() AS b,
       JSON_OBJECT(KEY 'raw' VALUE JSON('{"b": [1, 2], "a": 1.50}')) AS c, JSON_OBJECT('k' VALUE 1, 'k' VALUE id) AS d
FROM ex_orders WHERE id < 4;

-- case: json_string_of_each_type
-- uses: ex_maps
SELECT id, JSON_STRING(m) AS a, JSON_STRING(id * 1e7) AS b, JSON_STRING(CAST(k AS BYTES)) AS c, JSON_STRING(TO_TIMESTAMP_LTZ(id * 100, 3)) AS d,
       JSON_STRING(id > 1) AS e, JSON_STRING(CAST(id AS FLOAT) / 10) AS f, JSON_STRING(id * 0.00000010) AS g
FROM ex_maps;

-- case: json_value_numbers
SELECT j, JSON_VALUE(j, '$.v') AS a, JSON_QUERY(j, '$') AS b, JSON_EXISTS(j, '$.v') AS c, JSON_EXISTS(j, 'lax $.v') AS d
FROM (VALUES (CAST('{"v":1.50}' AS STRING)), ('{"v":1e3}'), ('{"v":12345678901234567890123}'), ('{"v":-0.0}'), ('{"v":null}'), ('{"v":true}'),
  ('{"v":"a\u00e9\n"}'), ('{"v":1,"v":2}'), ('{"v":[1]}'), ('{"v":0.00000001}')) AS t (j);

-- case: json_value_returning_double
SELECT j, JSON_VALUE(j, '$.v' RETURNING DOUBLE) AS a FROM (VALUES (CAST('{"v":1.50}' AS STRING)), ('{"v":1e3}'), ('{}')) AS t (j);

-- case: json_path_wildcards
-- uses: ex_docs
SELECT id, JSON_QUERY(j, '$.items[*].sku') AS a, JSON_QUERY(j, '$..n') AS b, JSON_QUERY(j, '$.addr.*') AS c, JSON_VALUE(j, '$.tags[-1]') AS d,
       JSON_QUERY(j, '$[0:2]') AS e, JSON_QUERY(j, '$[0,2]') AS f, JSON_VALUE(j, '$.tags.length()') AS g, JSON_VALUE(j, '$["name"]') AS h
FROM ex_docs WHERE id <= 5;

-- case: json_query_of_scalars
-- uses: ex_docs
SELECT id, JSON_QUERY(j, '$.age') AS a, JSON_QUERY(j, '$.age' WITH CONDITIONAL ARRAY WRAPPER) AS b,
       JSON_QUERY(j, 'lax $.age' EMPTY OBJECT ON EMPTY EMPTY ARRAY ON ERROR) AS c, JSON_QUERY(j, 'strict $.age' EMPTY OBJECT ON EMPTY EMPTY ARRAY ON ERROR) AS d,
       JSON_QUERY(j, '$.tags' WITH CONDITIONAL ARRAY WRAPPER) AS e, JSON_QUERY(j, '$.items' RETURNING ARRAY<STRING>) AS f
FROM ex_docs WHERE id <> 10;

-- case: json_errors_and_empties
-- uses: ex_docs
SELECT id, JSON_VALUE(j, '$.addr' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS a, JSON_VALUE(j, 'lax $.addr' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS b,
       JSON_VALUE(j, '$.name' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS c, JSON_VALUE(j, 'lax $.name' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS d,
       JSON_EXISTS(j, 'lax $.name' UNKNOWN ON ERROR) AS e, JSON_EXISTS(j, '$.name' UNKNOWN ON ERROR) AS f, JSON_VALUE(j, '$') AS g
FROM ex_docs;

-- case: json_value_error_on_error
-- uses: ex_docs
-- fails: $.age
SELECT JSON_VALUE(j, 'strict $.age' ERROR ON ERROR) FROM ex_docs;

-- case: is_json_edges
SELECT j, j IS JSON AS a, j IS JSON SCALAR AS b
FROM (VALUES (CAST('null' AS STRING)), (' [1] '), ('[1,]'), ('{a:1}'), ('01'), ('1e999'), ('tru'), ('"a'), ('''a''')) AS t (j);

-- case: decimal_division_by_zero
-- uses: ex_decimals
-- fails: zero
SELECT b / a FROM ex_decimals;

-- case: json_filter_comparisons
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, '$.a[?(@.b > 1)].i') AS c1,
  JSON_QUERY(doc, '$.a[?(@.b <= 2.5)].i') AS c2,
  JSON_QUERY(doc, '$.a[?(@.b >= ''2'')].i') AS c3,
  JSON_QUERY(doc, '$.a[?(@.s < ''b'')].i') AS c4,
  JSON_QUERY(doc, '$.a[?(@.s > 1)].i') AS c5,
  JSON_QUERY(doc, '$.a[?(@.b == 2)].i') AS c6,
  JSON_QUERY(doc, '$.a[?(@.b == ''2.5'')].i') AS c7,
  JSON_QUERY(doc, '$.a[?(''2'' == @.b)].i') AS c8,
  JSON_QUERY(doc, '$.a[?(@.s == 10.0)].i') AS c9,
  JSON_QUERY(doc, '$.a[?(10.0 == @.s)].i') AS c10,
  JSON_QUERY(doc, '$.a[?(@.b != 2)].i') AS c11,
  JSON_QUERY(doc, '$.a[?(@.b === 2)].i') AS c12,
  JSON_QUERY(doc, '$.a[?(@.b !== 2)].i') AS c13,
  JSON_QUERY(doc, '$.a[?(@.f == true)].i') AS c14,
  JSON_QUERY(doc, '$.a[?(@.f == ''true'')].i') AS c15,
  JSON_QUERY(doc, '$.a[?(@.b < $.limit)].i') AS c16,
  JSON_QUERY(doc, '$.a[?(@.t[0]=="x")].i') AS c17,
  JSON_QUERY(doc, '$.a[?(@[''s''] == ''ab'')].i') AS c18,
  JSON_QUERY(doc, '$.a[?(@.t.length() > 0)].i') AS c19,
  JSON_QUERY(doc, '$.a[?(@.i>-1)].i') AS c20
FROM ex_parts;

-- case: json_filter_logic_and_text
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, '$.a[?(@.b > 1 && @.s == ''Cd'' || @.i == 1)].i') AS c1,
  JSON_QUERY(doc, '$.a[?(@.i == 1 || @.i == 2 && @.f == false)].i') AS c2,
  JSON_QUERY(doc, '$.a[?(!(@.i == 1 || @.i == 2))].i') AS c3,
  JSON_QUERY(doc, '$.a[?(@.s =~ /c./i)].i') AS c4,
  JSON_QUERY(doc, '$.a[?(@.s =~ /a/)].i') AS c5,
  JSON_QUERY(doc, '$.a[?(@.b =~ /2.*/)].i') AS c6,
  JSON_QUERY(doc, '$.a[?(/a.|10/ =~ @.s)].i') AS c7,
  JSON_QUERY(doc, '$.a[?(@.s contains ''b'')].i') AS c8,
  JSON_QUERY(doc, '$.a[?(@.s size 2)].i') AS c9,
  JSON_QUERY(doc, '$.a[?(@.s empty false)].i') AS c10
FROM ex_parts;

-- case: json_filter_of_missing_values
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, '$.a[?(@.n == null)].i') AS c1,
  JSON_QUERY(doc, '$.a[?(@.n != null)].i') AS c2,
  JSON_QUERY(doc, '$.a[?(@.x == @.y)].i') AS c3,
  JSON_QUERY(doc, 'lax $.a[?(@.n == null)].i') AS c4,
  JSON_QUERY(doc, 'lax $.a[?(@.n != null)].i') AS c5,
  JSON_QUERY(doc, 'lax $.a[?(@.x == @.y)].i') AS c6,
  JSON_QUERY(doc, '$.x[?(@.i > 0)]') AS c7,
  JSON_QUERY(doc, 'lax $.x[?(@.i > 0)]') AS c8,
  JSON_QUERY(doc, 'lax $.s[?(@.i > 0)]') AS c9
FROM ex_parts;

-- case: json_filter_places
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, '$.o[?(@.k == 1)]') AS c1,
  JSON_QUERY(doc, '$[?(@.limit == 2)].s') AS c2,
  JSON_QUERY(doc, '$..[?(@.b == 1)].i') AS c3,
  JSON_QUERY(doc, '$.a[?(@.i == 9)]') AS c4,
  JSON_QUERY(doc, '$.a[?(@.i < 3)].t.length()') AS c5,
  JSON_QUERY(doc, '$.a[*][?(@.b == 1)].i') AS c6,
  JSON_QUERY(doc, '$.a[?(@.i > 1)][ ?( @.i < 4 ) ].i') AS c7,
  JSON_QUERY(doc, '$.a[?(@.i = 1)]') AS c8
FROM ex_parts;

-- case: json_path_of_several_names
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, '$[''s'',''limit'']') AS c1,
  JSON_QUERY(doc, '$[''limit'', ''x'']') AS c2,
  JSON_QUERY(doc, '$.a[*][''i'',''s'']') AS c3,
  JSON_QUERY(doc, '$[''o'',''x''].k') AS c4
FROM ex_parts;

-- case: json_lax_path_of_several_values
-- uses: ex_parts
SELECT
  JSON_QUERY(doc, 'lax $.x[*]') AS c1,
  JSON_QUERY(doc, 'lax $.x[0:2]') AS c2,
  JSON_QUERY(doc, 'lax $.x..k') AS c3,
  JSON_QUERY(doc, 'lax $.s[*]') AS c4,
  JSON_QUERY(doc, 'lax $.s[0:2]') AS c5,
  JSON_QUERY(doc, 'lax $.s..k') AS c6,
  JSON_QUERY(doc, 'lax $.none[*]') AS c7,
  JSON_QUERY(doc, 'lax $.none[0:2]') AS c8,
  JSON_QUERY(doc, 'lax $.none..k') AS c9,
  JSON_QUERY(doc, '$.x[*]') AS c10,
  JSON_QUERY(doc, '$.x[0:2]') AS c11,
  JSON_QUERY(doc, '$.x..k') AS c12,
  JSON_QUERY(doc, '$.s[*]') AS c13,
  JSON_QUERY(doc, '$.s[0:2]') AS c14,
  JSON_QUERY(doc, '$.s..k') AS c15,
  JSON_QUERY(doc, '$.none[*]') AS c16,
  JSON_QUERY(doc, '$.none[0:2]') AS c17,
  JSON_QUERY(doc, '$.none..k') AS c18,
  JSON_QUERY(doc, 'lax $.o[0,1]') AS c19,
  JSON_QUERY(doc, 'lax $.a.k[*]') AS c20
FROM ex_parts;

-- case: json_exists_with_filter
-- uses: ex_parts
SELECT
  JSON_EXISTS(doc, '$.a[?(@.i == 1)]') AS c1,
  JSON_EXISTS(doc, '$.a[?(@.i == 9)]') AS c2,
  JSON_EXISTS(doc, '$.x[?(@.i == 1)]') AS c3,
  JSON_EXISTS(doc, 'lax $.x[*]') AS c4
FROM ex_parts;

-- case: instr_from_a_position
SELECT txt, part, start_at, nth, INSTR(txt, part, start_at, nth) AS found, INSTR(txt, part, start_at) AS found_first
FROM (VALUES ('aaaé aé')) AS a (txt), (VALUES ('aa'), ('é'), ('')) AS b (part),
  (VALUES (-9), (-5), (-1), (0), (2), (9)) AS c (start_at), (VALUES (1), (2)) AS d (nth);

-- case: instr_of_occurrence_zero
-- fails: INSTR
SELECT INSTR('a', 'a', 1, n) FROM (VALUES (1), (0)) AS t (n);

-- case: hash_code_of_text
SELECT txt, HASH_CODE(txt) AS hashed, MOD(HASH_CODE(txt), 1024) AS bucket
FROM (VALUES ('polygenelubricants'), ('green tea'), ('é😀'), (''), (CAST(NULL AS STRING))) AS t (txt);

-- case: hash_code_of_other_types
-- uses: ex_orders
SELECT id, HASH_CODE(id - 3) AS of_int, HASH_CODE(CAST(id AS BIGINT) * -3000000000) AS of_bigint,
  HASH_CODE(paid) AS of_boolean, HASH_CODE(CAST(price AS DOUBLE)) AS of_double, HASH_CODE(CAST(price AS FLOAT)) AS of_float,
  HASH_CODE(-price) AS of_decimal, HASH_CODE(CAST(price AS DECIMAL(38, 20))) AS of_wide, HASH_CODE(placed) AS of_timestamp,
  HASH_CODE(TIMESTAMP '2024-03-01 09:15:00.123456789') AS of_nanos, HASH_CODE(CAST(placed AS DATE)) AS of_date
FROM ex_orders;

-- case: number_ordered_against_text
-- uses: ex_orders
SELECT id, qty > '1.5' AS a, qty >= '1.5' AS b, '10' > qty AS c, price <= '4.499' AS d, price < '4.504' AS e,
  qty BETWEEN '2' AND '10' AS f, CAST(price AS DOUBLE) >= '4.5' AS g, CAST(price AS FLOAT) <= '0.99' AS h
FROM ex_orders;
-- reference
SELECT id, qty > 1.5 AS a, qty >= 1.5 AS b, 10 > qty AS c, price <= 4.499 AS d, price < 4.504 AS e,
  qty BETWEEN 2 AND 10 AS f, CAST(price AS DOUBLE) >= 4.5 AS g, price <= 0.99 AS h
FROM ex_orders;

-- case: text_ordered_against_number
SELECT txt, txt > 9 AS a, txt >= 9.5 AS b, txt < 1e1 AS c, txt BETWEEN 9 AND 10 AS d
FROM (VALUES ('10'), (' 9 '), ('9.7'), ('3000000000')) AS t (txt);
-- reference
SELECT txt, x > 9 AS a, x >= 9.5 AS b, x < 1e1 AS c, x BETWEEN 9 AND 10 AS d
FROM (VALUES ('10', 10.0), (' 9 ', 9.0), ('9.7', 9.7), ('3000000000', 3000000000.0)) AS t (txt, x);

-- case: number_ordered_against_other_text
-- uses: ex_orders
-- fails: green tea
SELECT qty > item FROM ex_orders WHERE id = 1;

-- case: in_a_list_of_the_other_kind
-- uses: ex_orders
SELECT id, qty IN ('2') AS a, qty NOT IN ('2', '5') AS b, price IN ('4.5', '12') AS c,
  LPAD(CAST(qty AS STRING), MOD(id, 2) + 1, '0') IN (1, 2, 5) AS d
FROM ex_orders;
-- reference
SELECT id, qty IN (2) AS a, qty NOT IN (2, 5) AS b, price IN (4.5, 12) AS c,
  CAST(LPAD(CAST(qty AS STRING), MOD(id, 2) + 1, '0') AS INT) IN (1, 2, 5) AS d
FROM ex_orders;

-- case: quantified_over_a_list
-- uses: ex_orders
SELECT id, qty = ANY (1, 2) AS a, qty <> ALL (1, 2) AS b, qty < SOME (2, CAST(NULL AS INT)) AS c,
  qty >= ALL (2, CAST(NULL AS INT)) AS d, qty > ALL (1) AS e
FROM ex_orders;

-- case: fractions_to_boolean
SELECT x, CAST(x AS BOOLEAN) AS of_decimal, CAST(CAST(x AS DOUBLE) AS BOOLEAN) AS of_double
FROM (VALUES (0.0), (0.4), (-1.5)) AS t (x);

-- case: instant_of_a_fraction
SELECT x, TO_TIMESTAMP_LTZ(x, 0) AS of_seconds, TO_TIMESTAMP_LTZ(x, 3) AS of_millis,
  TO_TIMESTAMP_LTZ(CAST(x AS DOUBLE), 0) AS of_double
FROM (VALUES (1.75), (-1.75), (2.5)) AS t (x);

-- case: difference_as_an_interval
-- uses: ex_orders
SELECT id, CAST((placed - TIMESTAMP '2024-01-01 09:30:00') DAY TO SECOND AS STRING) AS a,
  CAST((placed - TIMESTAMP '2023-01-01 10:00:00') YEAR AS STRING) AS b,
  EXTRACT(DAY FROM (CAST(placed AS DATE) - DATE '2024-01-01') DAY) AS c,
  (placed - TIMESTAMP '2024-03-01 09:30:00') MINUTE > INTERVAL '5' MINUTE AS d
FROM ex_orders;

-- case: periods_overlap
-- uses: ex_orders
SELECT id, PERIOD (placed, placed + INTERVAL '1' HOUR)
  OVERLAPS PERIOD (TIMESTAMP '2024-03-01 10:00:00', TIMESTAMP '2024-03-01 10:10:00') AS touches
FROM ex_orders;

-- case: field_in_brackets
-- uses: ex_people
SELECT id, addr['city'] AS by_name, addr[2] AS by_position, addr['geo']['lat'] AS nested FROM ex_people;

-- case: field_in_brackets_unknown
-- uses: ex_people
-- fails: position
SELECT addr[0] FROM ex_people;

-- case: json_filter_of_long_numbers
SELECT JSON_QUERY(doc, '$[?(@.n == 12345678901234567890)].i') AS same, JSON_QUERY(doc, '$[?(@.n < -0.5)].i') AS below,
  JSON_QUERY(doc, '$[?(@.n > 12345678901234567890)].i') AS above, JSON_QUERY(doc, '$[?(@.n == 0)].i') AS zero
FROM (VALUES ('[{"i":1,"n":12345678901234567890},{"i":2,"n":12345678901234567891},{"i":3,"n":1.234567890123456789e19},'
  || '{"i":4,"n":-0.0},{"i":5,"n":-0.50},{"i":6,"n":-0.51},{"i":7,"n":-10},{"i":8,"n":1e20}]')) AS t (doc);

-- case: json_path_escapes
SELECT JSON_QUERY(doc, '$[?(@.s == ''\u00e9'')].i') AS coded, JSON_QUERY(doc, '$[?(@.s == ''x\ny'')].i') AS broken,
  JSON_QUERY(doc, '$[?(@.s == ''"\''\\'')].i') AS quotes, JSON_VALUE(doc, '$[0][''a\tb'']') AS named
FROM (VALUES ('[{"i":1,"s":"é","a\tb":5},{"i":2,"s":"x\ny"},{"i":3,"s":"xny"},{"i":4,"s":"\"''\\"}]')) AS t (doc);

-- case: difference_as_an_argument
-- uses: ex_orders
SELECT id, CAST(COALESCE((placed - TIMESTAMP '2024-01-01 09:30:00') DAY, INTERVAL '1' DAY) AS STRING) AS since FROM ex_orders;
