import pytest

from gumun.korean.dictionary_form import derive_dictionary_form


@pytest.mark.parametrize(
    "case",
    [
        "먹었습니다 먹+었+습니다 VV+EP+EF 먹다",
        "공부했다. 공부+하+였+다+. NNG+XSV+EP+EF+SF 공부하다",
        "학생이다 학생+이+다 NNG+VCP+EF 학생",
        "학생들을 학생+들+을 NNG+XSN+JKO 학생",
        "선생님께서 선생+님+께서 NNG+XSN+JKS 선생님",
        "맨손으로 맨+손+으로 XPN+NNG+JKB 맨손",
        "깨끗한 깨끗+하+ㄴ XR+XSA+ETM 깨끗하다",
        "읽어봤다 읽+어+보+았+다 VV+EC+VX+EP+EF 읽다",
        "아니었다 아니+었+다 VCN+EP+EF 아니다",
        "안먹어요 안+먹+어요 MAG+VV+EF 먹다",
        "못했다 못+하+였+다 MAG+XSV+EP+EF 못하다",
        '"왔다"고 "+오+았+다+"+고 SS+VV+EP+EF+SS+JKQ 오다',
        "사과(3㎏)를 사과+(+3+㎏+)+를 NNG+SS+SN+SW+SS+JKO 사과",
        "공부(工夫)한다 공부+(+工夫+)+하+ㄴ다 NNG+SS+SH+SS+XSV+EF 공부하다",
        "3.5%를 3+.+5+%+를 SN+SF+SN+SW+JKO 3.5%",
        "최고😀 최고+😀 NNG+SW 최고",
        "였다 이+었+다 VCP+EP+EF 이다",
        "를 를 JKO 를",
        "?! ?+! SF+SF ?!",
        "공부하였다 공부+하+었+다 ncpa+xsv+ep+ef 공부하다",
        "학생들이다 학생+들+이+다 ncn+xsn+jp+ef 학생",
        "깨끗이 깨끗+이 ncps+xsa 깨끗이",
        "맑은 맑+은 paa+etm 맑다",
        "책을 _ _ 책을",
        "책을 책+을 NNG 책을",
        "books book _ book",
    ],
)
def test_derive_dictionary_form(case):
    form, lemma, xpos, expected = case.split()

    assert derive_dictionary_form(form, lemma, xpos) == expected
