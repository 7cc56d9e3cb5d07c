"""One declaration for each op. Importing these modules fills the registries in `declarations`."""
