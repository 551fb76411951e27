/* Each test has a new folder to work in. */
static char test_folder[PATH_MAX];

static void test_make_folder(void) {
    snprintf(test_folder, sizeof test_folder, "%s/test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(test_folder) && !mkdtemp(strcpy(test_folder, "test-XXXXXX"))) abort();
}

static void test_remove_folder(void) {
    DIR *folder = opendir(test_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (unlinkat(dirfd(folder), entry->d_name, 0)) unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    if (folder) closedir(folder);
    rmdir(test_folder);
}
