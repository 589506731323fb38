"""One package for each statement. The rest of mm2nn knows them only through `registry`."""
