ALTER TABLE passages
    SET (toast_tuple_target = 1024),
    ALTER text SET STORAGE MAIN,
    ALTER terms SET STORAGE MAIN,
    ALTER words SET STORAGE MAIN;
