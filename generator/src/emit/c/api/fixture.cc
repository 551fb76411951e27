class Library : public ::testing::Test {
    int before = open(".", O_RDONLY);
    void SetUp() override {
        test_make_folder();
        ASSERT_EQ(chdir(test_folder), 0);RESET
    }
    void TearDown() override {
        EXPECT_EQ(fchdir(before), 0);
        close(before);
        test_remove_folder();
    }
};
