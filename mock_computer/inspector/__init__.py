"""The inspector's pages and private routes. Looking through them changes nothing."""
