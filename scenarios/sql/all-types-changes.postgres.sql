-- Sends every value of the snapshot through the stream too: as an insert, and as an update that moves the key.
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{numbers, times, texts, structures}'::text[] LOOP
        EXECUTE format('CREATE TEMPORARY TABLE copied AS TABLE %I', name);
        UPDATE copied SET id = id + 10;
        EXECUTE format('INSERT INTO %I TABLE copied', name);
        UPDATE copied SET id = id + 10;
        EXECUTE format('INSERT INTO %I TABLE copied', name);
        EXECUTE format('UPDATE %I SET id = id + 10 WHERE id > 20', name);
        DROP TABLE copied;
    END LOOP;
END $$;

UPDATE keys SET v = -v WHERE v < 3;
UPDATE keys SET ci = lower(ci), tz = tz + interval '1 microsecond' WHERE v BETWEEN 3 AND 5;
DELETE FROM keys WHERE v > 6;
